"""`tickover probe`."""

from typing import Annotated

import typer

from tickover.cli.options import AgentName, Json
from tickover.config.settings import locate
from tickover.operations import connect, probes
from tickover.terminal import output
from tickover.terminal.output import Styled

_SHOWN_CHARACTERS = 2_000


def probe(
    agent: AgentName,
    full: Annotated[bool, typer.Option("--full", help="Print all of a long text, as --json does.")] = False,
    as_json: Json = False,
) -> None:
    """Look once with each of an agent's probes, and say what it sees and whether that would wake the model.

    It reads tickover.toml as it is now, runs on this machine, and stores nothing.
    """
    previews = probes.look_once(connect(), locate(), agent)
    if not previews:
        output.remark(f"{agent} has no probes. List them as `probes` in [agents.{agent}.second].")
    for number, preview in enumerate(previews):
        if as_json:
            output.emit(preview)
            continue
        if number:
            output.line()
        sees = preview.sees
        if not full and (more := len(sees[_SHOWN_CHARACTERS:])):
            sees = f"{sees[:_SHOWN_CHARACTERS]}\n[{more:,} more characters, which --full prints]"
        output.fields(
            {
                "probe": Styled(preview.probe, "bold"),
                "status": preview.condition and Styled(preview.condition, "" if preview.ok else "red"),
                "sees": sees or "(nothing)",
                "note": preview.caveat,
                "wakes": f"{'Yes' if preview.wakes else 'No'}. {preview.why}",
                "signal": preview.signal,
            }
        )
