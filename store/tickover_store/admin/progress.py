"""Work that does not move, whatever the cause, and workers that have stepped aside."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tickover_store.model.problems import Problem, ProblemKind
from tickover_store.model.status import WorkerInfo
from tickover_store.redis.store import Store

_SHOWN = 20
_STOPS_ALL: frozenset[ProblemKind] = frozenset({"no_worker", "stopped"})
_OUTAGES: frozenset[ProblemKind] = frozenset({"model_down", "model_account", "worker_unfit"})


def problems(
    store: Store, live: Sequence[WorkerInfo], known: Sequence[Problem], agents: Sequence[str] | None
) -> list[Problem]:
    """A stall is left out when one of the `known` problems is its cause."""
    facts = store.run("admin/progress", agents=agents)
    unfit = list(_unfit(list(facts["unfit"]), live))
    kinds = {problem.kind for problem in (*known, *unfit)}
    if kinds & _STOPS_ALL:
        return unfit
    held = {agent for problem in unfit for agent in problem.agents}
    stalls = {
        stall["agent"]: _stalled(stall)
        for stall in facts["stalled"]
        if stall["agent"] not in held and not (stall["outage"] and kinds & _OUTAGES)
    }
    runs = defaultdict(list)
    for run in facts["overdue"]:
        runs[run["agent"]].append(run)
    return [*unfit, *list(stalls.values())[:_SHOWN], *list(map(_overdue, runs.values()))[:_SHOWN]]


def overdue_advice(run: dict[str, Any]) -> str:
    """What to do about a running task that has been quiet for too long."""
    advice = f"`tickover show {run['id']}` has its last step, and `tickover cancel {run['id']}` stops it."
    if run["blocking"]:
        advice += (
            " If it waits for a task that it submitted, that is a deadlock: raise the agent's `concurrency` "
            "or the workers' --concurrency, or use `delegate` or a graph, which wait without a slot."
        )
    return advice


def _unfit(marks: list[dict[str, Any]], live: Sequence[WorkerInfo]) -> Iterator[Problem]:
    for worker in live:
        who = f"The worker {worker.name} (pid {worker.pid})"
        if worker.trouble:
            text = f"{who} has stepped aside, and takes no tasks. {worker.trouble}"
            yield Problem(kind="worker_unfit", subject=worker.queue, text=text)
        causes = defaultdict(list)
        for mark in marks:
            if mark["worker"] == worker.name:
                causes[mark["message"]].append(mark)
        for message, same in list(causes.items())[:_SHOWN]:
            agents = sorted({mark["agent"] for mark in same})
            named = ", ".join(agents[:5]) + (f" and {len(agents) - 5:,} more" if agents[5:] else "")
            alone = any(mark["alone"] for mark in same)
            result = "No other worker can either, so it waits" if alone else "Other workers take it"
            text = f"{who} cannot run work of {named}. {result}. {message}"
            yield Problem(kind="worker_unfit", subject=worker.queue, agents=tuple(agents), text=text)


def _stalled(stall: dict[str, Any]) -> Problem:
    agent, count = stall["agent"], stall["tasks"]
    text = (
        f"The work of {agent} is not moving: {count:,} {'task is' if count == 1 else 'tasks are'} ready, "
        f"and none has made progress for {stall['still'] // 1000:,} s. "
    )
    if "reason" in stall:
        text += (
            f"Task {stall['task']} was put off: {stall['reason']} `tickover why {stall['task']}` says more."
        )
    elif stall.get("unheard"):
        text += "Workers do not hear of its tasks. Check that every role has the same TICKOVER_BROKER_URL."
    else:
        text += "Workers have free slots. Run `tickover why` on one of its tasks, and `tickover verify`."
    return Problem(kind="stalled", subject=agent, agents=(agent,), text=text)


def _overdue(runs: list[dict[str, Any]]) -> Problem:
    run = max(runs, key=lambda each: each["quiet"])
    text = f"Task {run['id']} of {run['agent']} has made no progress for {run['quiet'] // 1000:,} s"
    if "usual" in run:
        text += f", where a whole attempt usually takes {run['usual'] / 1000:,.1f} s"
    if runs[1:]:
        text += f", and {len(runs) - 1:,} more like it"
    text += ". Other tasks wait for its slot. " if run["blocking"] else ". "
    agent = run["agent"]
    agents = tuple(dict.fromkeys([agent, *run["behind"]]))
    return Problem(kind="task_overdue", subject=agent, agents=agents, text=text + overdue_advice(run))
