"""`tickover context`."""

from typing import Annotated

import typer

from tickover.cli.options import AgentName, Json, LevelName, choice
from tickover.operations import connect, prompts
from tickover.terminal import output
from tickover.terminal.output import Styled
from tickover_store.model.task import LEVELS


def context(
    agent: AgentName,
    level: LevelName,
    full: Annotated[bool, typer.Option("--full", help="Show every message, with the instructions.")] = False,
    as_json: Json = False,
) -> None:
    """Show the history that a new tick of this level would be given now."""
    wanted = choice(level, LEVELS, "level")
    preview = prompts.preview(connect(), agent, wanted)
    if as_json:
        shown = {"text": preview.text, "tokens": preview.tokens, "budget": preview.budget}
        messages = [message.model_dump(include={"role", "content"}) for message in preview.messages]
        return output.emit(shown | {"messages": messages} if full else shown)
    for message in preview.messages if full else ():
        output.line(Styled(f"{message.role}:", "bold"))
        output.line(message.content, end="\n\n")
    if not full:
        output.line(preview.text)
    return output.remark(f"About {preview.tokens:,} tokens of history, of a budget of {preview.budget:,}.")
