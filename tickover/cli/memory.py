"""`tickover memory`."""

from typing import Annotated

import typer

from tickover import config
from tickover.cli import output
from tickover.cli.options import AgentName, Json, Limit, text_or_stdin
from tickover_store.agents import memory, registry
from tickover_store.model.errors import NotFound

_Key = Annotated[str, typer.Argument(metavar="KEY", help="The entry's name.")]


app = typer.Typer(help="Read and correct what an agent remembers.", no_args_is_help=True)


@app.command("list")
def list_(
    agent: AgentName,
    key: Annotated[str | None, typer.Argument(metavar="[KEY]", help="Show this entry whole.")] = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """List what the agent remembers, by key. A limit keeps the entries that changed last."""
    store = config.connect()
    registry.require(store, agent)
    entries = [entry for entry in memory.entries(store, agent) if key in (None, entry.key)]
    if key is not None and not entries:
        raise _no_entry(agent, key)
    if key is not None:
        return output.result(entries[0], as_json, entries[0].text)
    latest = sorted(entries, key=lambda one: one.updated)[-limit:]
    if len(latest) < len(entries):
        output.remark(f"The latest {limit} of {len(entries)}. `--limit 0` lists them all.")
    return output.listing(
        sorted(latest, key=lambda one: one.key),
        as_json,
        {
            "key": lambda one: one.key,
            "updated": lambda one: output.moment(one.updated),
            "text~": lambda one: one.text,
        },
        empty=f"{agent} remembers nothing yet.",
    )


@app.command("set")
def set_(
    agent: AgentName,
    key: _Key,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to remember; - reads standard input.")],
    as_json: Json = False,
) -> None:
    """Add an entry, or replace one."""
    entry = memory.remember(config.connect(), agent, key, text_or_stdin(text))
    output.result(entry, as_json, f"{agent} will remember {entry.key}.")


@app.command()
def forget(agent: AgentName, key: _Key, as_json: Json = False) -> None:
    """Remove an entry."""
    if not memory.forget(config.connect(), agent, key):
        raise _no_entry(agent, key)
    output.result({"key": key, "forgotten": True}, as_json, f"{agent} has forgotten {key}.")


def _no_entry(agent: str, key: str) -> NotFound:
    return NotFound(
        f"{agent} remembers nothing under {key[:100]!r}. `tickover memory list {agent}` shows its keys."
    )
