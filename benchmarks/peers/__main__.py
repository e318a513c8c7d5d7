"""Tickover beside DBOS, Temporal and plain Celery, in one run against one model. Then its own limits."""

import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import harness, limits
from benchmarks.harness import InstantModel, report
from benchmarks.peers import chart, measures
from benchmarks.peers.with_celery import PlainCelery
from benchmarks.peers.with_dbos import DbosOnPostgres, DbosOnSqlite
from benchmarks.peers.with_temporal import Temporal
from benchmarks.peers.with_tickover import Tickover

CONTENDERS = (Tickover, DbosOnSqlite, DbosOnPostgres, Temporal, PlainCelery)
DBOS = (DbosOnSqlite.name, DbosOnPostgres.name)
MANY = "Tickover, 10,000"

Figures = dict[str, list[float]]


def busy(model: InstantModel, rounds: int, quick: bool) -> tuple[Figures, Figures]:
    """One system at a time, fresh each round, in turns so that a noisy minute does not fall on one alone."""
    rates: Figures = {kind.name: [] for kind in CONTENDERS}
    delays: Figures = {kind.name: [] for kind in CONTENDERS}
    for _ in range(rounds):
        for kind in CONTENDERS:
            with kind(model) as system:
                measures.drain(system, 40)
                rates[kind.name].append(
                    measures.drain(system, 60 if quick else 300 if kind is Temporal else 600)
                )
                delays[kind.name].append(median(measures.latencies(system, 5 if quick else 40)))
    return rates, delays


def idle(model: InstantModel, rounds: int, quick: bool) -> Figures:
    with ExitStack() as stack:
        systems = {kind.name: stack.enter_context(kind(model, 5 if quick else 200)) for kind in CONTENDERS}
        systems[MANY] = stack.enter_context(Tickover(model, 100 if quick else 10_000))
        time.sleep(1 if quick else 45)  # DBOS looks for new schedules every 30 s
        minutes = [measures.idle_cpu(list(systems.values()), 3 if quick else 60) for _ in range(rounds)]
    return {name: [minute[n] for minute in minutes] for n, name in enumerate(systems)}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--chart", type=Path, default=Path("docs/peers.svg"), help="where to draw")
    options = parser.parse_args()
    rounds = 1 if options.quick else 3
    with InstantModel() as model:
        rates, delays = busy(model, rounds, options.quick)
        panels = {
            "One-call tasks a second (more is better)": rates,
            "Submit to model request, ms (less is better)": delays,
            "200 idle schedules, % of a core (less is better)": idle(model, rounds, options.quick),
        }
    medians = []
    for title, figures in panels.items():
        print(f"\n{title}")
        medians.append({name: report(f"  {name}", values) for name, values in figures.items()})
    if not options.quick:
        chart.draw(panels, options.chart)

    rate, delay, cpu = medians
    print("\nTickover as a multiple of each peer")
    for peer in DBOS:
        report(f"  tasks a second: {peer}", rate[Tickover.name] / rate[peer], at_least=1.5)
        report(f"  submit to request: {peer}", delay[Tickover.name] / delay[peer], under=0.5)
        report(f"  idle CPU, our 200: {peer}", cpu[Tickover.name] / cpu[peer], under=1)
        report(f"  idle CPU, our 10,000: {peer}", cpu[MANY] / cpu[peer], under=1)
    report("  tasks a second: Temporal", rate[Tickover.name] / rate[Temporal.name], at_least=5)
    print("\nTickover alone")
    limits.measure(options.quick)


if __name__ == "__main__":
    main()
