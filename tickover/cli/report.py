"""`tickover report`."""

from tickover import formatting
from tickover.cli.options import AgentName, Json
from tickover.operations import agents, connect
from tickover.terminal import output
from tickover.terminal.output import Styled
from tickover_store.model.agent import Summary
from tickover_store.model.task import Level
from tickover_store.model.times import to_time

_WRITTEN_BY: dict[str, Level] = {"report": "day", "digest": "hour"}


def report(agent: AgentName, as_json: Json = False) -> None:
    """Show the agent's latest digest and latest report."""
    store = connect()
    latest = {name: agents.latest_summary(store, agent, level) for name, level in _WRITTEN_BY.items()}
    if as_json:
        output.emit(
            {"agent": agent, "digest": _record(latest["digest"]), "report": _record(latest["report"])}
        )
        return
    for name, one in latest.items():
        if one is None:
            output.remark(
                f"No {name} yet. `tickover tick {_WRITTEN_BY[name]} --agent {agent}` asks for one now."
            )
            continue
        about = f"{formatting.moment(to_time(one.time))}, of {formatting.count(one.count, 'result')}"
        output.line(Styled(name.capitalize(), "bold"), Styled(f"{about}, task {one.task}", "dim"))
        output.line(one.text, end="\n\n")


def _record(one: Summary | None) -> dict[str, object] | None:
    if one is None:
        return None
    return {"task": one.task, "time": to_time(one.time), "text": one.text, "results": one.count}
