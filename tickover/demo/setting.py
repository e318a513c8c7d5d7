"""The demo's tickover.toml, and the script that stands in for a model."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from tickover.testing import Answer, ModelRequest, System, ToolUse
from tickover_schedules.definitions.endpoints import check_url
from tickover_store.model.errors import Invalid
from tickover_workers.protocol.prompts import NEW_SIGNALS

AGENT = "ops"
FAULT = "ERROR connection pool exhausted (20 of 20 in use)"
LEASE = 3

_DIGEST = "Sum up the last hour in one or two sentences."
_REPORT = "Report on the day in two sentences: how things stand, and what to do next."


@dataclass(frozen=True)
class OwnModel:
    """The user's model, in place of the scripted one."""

    url: str
    name: str
    key: str | None


def own_model() -> OwnModel | None:
    """The user's model, if the environment names one."""
    url, name, key = (os.environ.get(f"TICKOVER_MODEL{end}", "").strip() for end in ("_URL", "", "_KEY"))
    if not url and not name:
        return None
    if not url or not name:
        raise Invalid(
            "Set both TICKOVER_MODEL_URL and TICKOVER_MODEL for your model, or neither for a script."
        )
    try:
        return OwnModel(check_url(url), name, key or None)
    except ValueError as error:
        raise Invalid(f"TICKOVER_MODEL_URL: {error}") from None


def minute_for(seconds: float) -> float:
    """The minute level's period that fits the story into about this long."""
    return min(max(round(seconds / 10) / 2, 0.5), 5)


def periods(minute: float) -> dict[str, float]:
    return {"second": minute / 5, "minute": minute, "hour": minute * 2, "day": minute * 6}


def start(minute: float, model: OwnModel | None) -> System:
    """Beat, a projector and two workers, on the embedded store in a scratch folder."""
    return System(
        _config(minute, model),
        model=_script,
        files={"shop.py": Path(__file__).with_name("shop.py").read_text()},
        env={"MODEL_KEY": model.key} if model and model.key else {},
        roles=["beat", "projector", "worker", "worker"],
        concurrency=2,
        embedded=True,
    )


def _config(minute: float, model: OwnModel | None) -> str:
    if model:
        key = 'api_key_env = "MODEL_KEY"' if model.key else ""
        endpoint = f"base_url = {json.dumps(model.url)}\nname = {json.dumps(model.name)}\n{key}"
    else:
        endpoint = 'base_url = "$MODEL_URL"\nname = "scripted"\nprice = { input = 0.15, output = 0.60 }'
    clock = "\n".join(f"{level} = {period}" for level, period in periods(minute).items())
    return f"""
[clock]
{clock}

[store]
lease = {LEASE}

[models.default]
{endpoint}

[agents.{AGENT}]
instructions = "Keep the shop online. If a service is down, read its logs, then restart it. Be brief."
tools = ["shop:read_logs", "shop:restart"]
max_turns = 8
timeout = "2m"
second.probes = [{{ call = "shop:health", urgent = true }}]
hour = {{ prompt = "{_DIGEST}", tools = [] }}
day = {{ prompt = "{_REPORT}", tools = [] }}
"""


def _script(request: ModelRequest) -> Answer | ToolUse | str:
    """It answers only from what the request shows it, as a model would."""
    knows = "pool" in request.text
    if request.prompt.endswith(_DIGEST):
        return "One outage: checkout's pool ran dry, and one restart cured it." if knows else "QUIET"
    if request.prompt.endswith(_REPORT):
        return (
            "The shop is healthy after one short outage. Raise checkout's pool above 20."
            if knows
            else "QUIET"
        )
    if "Now: checkout answers 503" not in request.prompt.partition(NEW_SIGNALS)[2]:
        return "QUIET"
    if request.turn < 2:
        return Answer(
            calls=[ToolUse(("read_logs", "restart")[request.turn], {"service": "checkout"})], delay=0.4
        )
    return Answer("Checkout had exhausted its connection pool. I restarted it, and it is up.", pace=0.08)
