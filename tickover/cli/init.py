"""`tickover init` and `tickover schema`."""

import json
import os
from string import Template
from typing import Annotated

import typer

from tickover.cli.options import Json
from tickover.config.settings import locate
from tickover.terminal import output
from tickover_schedules.definitions.endpoints import check_url
from tickover_store.common import files
from tickover_store.model.errors import Invalid, Refused

_STARTER = Template("""\
# After each edit, `tickover check` validates this file and `tickover apply` puts it to work.

# The most that all agents together may use. Past it, work waits until the next UTC day.
# To limit money instead, give the model a price and write `usd = 5`.
budget = { calls = 500, tokens = 2_000_000, per = "day" }

# Any OpenAI-compatible endpoint: Ollama, llama.cpp, vLLM, 9router or a hosted one.
[models.default]
base_url = $url
name = $name
${key}api_key_env = "TICKOVER_MODEL_KEY"  # the variable that holds its key; set it in .env
# price = { input = 0.15, output = 0.60 }  # US dollars per million tokens

[agents.assistant]
instructions = "You are a careful assistant. Do what is asked, and say briefly what you did."
tools = ["memory", "tasks"]  # also files, shell, http, people, or your own: "module:function"
# approve = ["shell"]  # calls of these tools wait for `tickover approve`
# timezone = "Europe/Berlin"

# It calls the model only when there is work: a task, a signal, or something to sum up.
# A probe watches without the model, and sends a signal when what it sees changes.
# [agents.assistant.second]
# probes = [{ files = "inbox/*.txt" }, { http = "http://localhost:8080/health", every = "10s" }]

# Write the day's report at a set local time instead of at midnight UTC.
# [agents.assistant.day]
# at = "18:00"
""")

_NEXT = """\
Next:
  tickover check --live                    try the model
  tickover up                              run the system
  tickover task assistant "Hello" --wait   from another terminal"""


def init(
    model_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The endpoint. Default: TICKOVER_MODEL_URL, else a local Ollama."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model's name there. Default: TICKOVER_MODEL.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Write a starter tickover.toml, with one model, one agent and a budget."""
    file = locate().file
    if file.exists() and not force:
        raise Refused(f"{file} exists already. Edit it, or replace it with `tickover init --force`.")
    try:
        url = check_url(model_url or os.environ.get("TICKOVER_MODEL_URL") or "http://localhost:11434/v1")
    except ValueError as error:
        raise Invalid(f"The model's address is not valid. {error}") from None
    name = model or os.environ.get("TICKOVER_MODEL") or "llama3.2"
    key = "" if os.environ.get("TICKOVER_MODEL_KEY") else "# "
    files.write_atomic(file, _STARTER.substitute(url=_literal(url), name=_literal(name), key=key))
    output.result({"file": str(file)}, as_json, f"Wrote {file}, with the model {name} at {url}.\n\n{_NEXT}")


def _literal(text: str) -> str:
    return json.dumps(output.safe(text), ensure_ascii=False)


def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of tickover.toml, for an editor."""
    from tickover.config.schema import json_schema  # noqa: PLC0415 (`init` does without the definitions)

    output.line(json.dumps(json_schema(), indent=None if as_json else 2))
