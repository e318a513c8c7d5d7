"""The figures of a run, and how they stand against the targets."""

from collections import defaultdict
from statistics import median

from benchmarks.harness import report
from benchmarks.peers.measures import Drain
from benchmarks.peers.with_dbos import DbosOnPostgres, DbosOnSqlite
from benchmarks.peers.with_temporal import Temporal
from benchmarks.peers.with_tickover import Tickover

TITLES = {
    "rate": "One-call tasks a second",
    "latency": "Submit to model request, ms",
    "cpu": "CPU for a one-call task, ms",
    "realistic": "CPU for a realistic task, ms",
    "idle": "200 idle schedules, % of a core",
    "takeover": "From SIGKILL to the request from another worker, s",
}
MANY = "Tickover, 10,000"

_US, _SQLITE, _POSTGRES = Tickover.name, DbosOnSqlite.name, DbosOnPostgres.name
_TARGETS: tuple[tuple[str, str, str, dict[str, float]], ...] = (
    ("rate", _US, _SQLITE, {"at_least": 2}),
    ("rate", _US, _POSTGRES, {"at_least": 1.3}),
    ("rate", _US, Temporal.name, {"at_least": 5}),
    *(("latency", _US, peer, {"under": 0.25}) for peer in (_SQLITE, _POSTGRES)),
    *(("cpu", _US, peer, {}) for peer in (_SQLITE, _POSTGRES)),
    *(("realistic", _US, peer, {"under": 0.4}) for peer in (_SQLITE, _POSTGRES)),
    # Idle cost must not grow, and these are its ratios with a process for every task, rounded up.
    *(("idle", ours, _SQLITE, {"under": 0.24}) for ours in (_US, MANY)),
    *(("idle", ours, _POSTGRES, {"under": 0.17}) for ours in (_US, MANY)),
)


class Results:
    def __init__(self) -> None:
        self.figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        """For each measure and system, a value from each round."""
        self._drains: dict[tuple[str, str], list[Drain]] = defaultdict(list)

    def add(self, measure: str, system: str, *values: float) -> None:
        self.figures[measure][system] += values

    def add_cpu(self, measure: str, system: str, drain: Drain) -> None:
        self.add(measure, system, sum(drain.cpu.values()))
        self._drains[measure, system].append(drain)

    def print(self, by_role: bool) -> None:
        for measure in filter(self.figures.__contains__, TITLES):
            print(f"\n{TITLES[measure]}")
            for system, values in self.figures[measure].items():
                report(f"  {system}", values, under=3 if measure == "takeover" else None)
                if by_role and (drains := self._drains.get((measure, system))):
                    for role in drains[0].cpu:
                        report(f"      {role}", [drain.cpu[role] for drain in drains])
            self._print_ratios(measure)
        for measure, task in (("cpu", "one-call"), ("realistic", "realistic")):
            if measure in self.figures:
                print(f"\nConnections opened for a {task} task, once warm")
                for system in self.figures[measure]:
                    report(f"  {system}", [drain.connections for drain in self._drains[measure, system]])

    def _print_ratios(self, measure: str) -> None:
        figures = self.figures[measure]
        for what, ours, peer, target in _TARGETS:
            if what == measure and ours in figures and peer in figures:
                ratio = median(figures[ours]) / median(figures[peer])
                report(f"  {ours} against {peer}", ratio, "times", **target)
