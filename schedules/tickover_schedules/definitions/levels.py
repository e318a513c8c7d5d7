"""An agent's four levels, and the probes that the second level runs."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from tickover_schedules.definitions.endpoints import check_url, check_variable
from tickover_schedules.definitions.fields import (
    CASELESS,
    Count,
    Delay,
    Duration,
    Many,
    Section,
    added,
    check_name,
    check_reference,
    refusal,
)
from tickover_schedules.definitions.times import Cron, TimeOfDay
from tickover_schedules.definitions.tools import ToolSource
from tickover_schedules.definitions.variables import once_filled

ProbeKind = Literal["http", "files", "command", "call", "tail"]
_PROBE_KINDS: tuple[ProbeKind, ...] = get_args(ProbeKind)
_KEYS_OF_SOME_KINDS = {"select": ("http", "command", "call"), "token_env": ("http",), "stable": ("files",)}

Text = Annotated[str, Field(min_length=1)]
Link = Annotated[str, once_filled(check_name)]
"""The name of something else in the file."""
Code = Annotated[str, once_filled(check_reference)]


def _check_pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"It is not a regular expression: {error}.") from None
    return text


def _check_selector(text: str) -> str:
    """Which of the two languages it is in shows only when there is an answer to use it on."""
    import jmespath  # noqa: PLC0415 (few files have a selector, and every command reads the file)
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError  # noqa: PLC0415

    try:
        jmespath.compile(text)
    except (ValueError, RecursionError):
        try:
            LexborHTMLParser("").css(text)
        except SelectolaxError:
            raise ValueError(
                'It is neither a CSS selector, like "#plans .price", nor JMESPath, like "db.state".'
            ) from None
    return text


class Probe(Section):
    """Something to observe without a model. It sends a signal when what it sees changes."""

    http: Annotated[str, once_filled(check_url)] | None = None
    """A URL to fetch."""
    files: Text | None = None
    """A glob pattern of files to watch."""
    command: Text | None = None
    """A shell command to run."""
    call: Code | None = None
    """A function to call without arguments, as "module:name"."""
    tail: Text | None = added(None)
    """A log file whose new lines to report. It is followed through rotation."""
    name: Text | None = None
    """What its signals call it. The default is its kind and target."""
    every: Duration | None = None
    """How often to look. The default is each slot of the second level."""
    select: Annotated[Text, Field(max_length=2_000), once_filled(_check_selector)] | None = added(None)
    """The part to compare: a CSS selector for HTML, or a JMESPath expression for JSON."""
    token_env: Annotated[str, once_filled(check_variable)] | None = added(None)
    """The environment variable that holds a bearer token for `http`."""
    stable: Delay = added(3.0)
    """How long one of `files` must stay unchanged before it counts as whole."""
    match: Annotated[Text, once_filled(_check_pattern)] | None = None
    """A regular expression. Only what it finds is compared; for `tail`, only lines that have it count."""
    settle: Duration | None = None
    """How long it must hold steady after flapping. The default is ten looks."""
    timeout: Duration = 10.0
    """How long one look may take."""
    urgent: bool = False
    """Whether a change wakes the agent at once instead of at the next minute tick."""

    @model_validator(mode="after")
    def _observes_one_thing(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _PROBE_KINDS) != 1:
            raise ValueError("Set exactly one of http, files, command, call and tail.")
        if self.files and self.match:
            raise refusal([(("match",), "A files probe compares no text. Remove this key.")])
        for key, kinds in _KEYS_OF_SOME_KINDS.items():
            if self.kind not in kinds and getattr(self, key) != Probe.model_fields[key].default:
                why = f"It is for {', '.join(kinds)} probes, not for {self.kind}. Remove this key."
                raise refusal([((key,), why)])
        if self.token_env and re.match(r"\w+://[^/?#]*@", self.target):
            raise refusal([(("token_env",), "The URL has a user and password too. Keep one of the two.")])
        if self.tail and "*" in self.tail:
            raise refusal([(("tail",), "It is one file, not a pattern. Name the log; rotation is followed.")])
        return self

    @property
    def kind(self) -> ProbeKind:
        return next(kind for kind in _PROBE_KINDS if getattr(self, kind) is not None)

    @property
    def target(self) -> str:
        return str(getattr(self, self.kind))


class LevelSettings(Section):
    """When one level runs, and with what."""

    enabled: bool = True
    """Whether it ticks."""
    prompt: str | None = None
    """What to do on a tick. Minute, hour and day have a built-in one; without one, second calls no model."""
    model: Link | None = None
    """A model to use instead of the agent's."""
    tools: Many[ToolSource] | None = None
    """Tools to use instead of the agent's."""
    context: Count = 4_000
    """The most tokens of history that a prompt holds."""
    wake: Annotated[Literal["work", "always"], CASELESS] = "work"
    """Whether it runs only when there is work, or in every slot."""
    every: Duration | None = None
    """A period to use instead of the one in `[clock]`."""
    at: TimeOfDay | None = None
    """A local time at which it is due, once for each date."""
    cron: Cron | None = None
    """A cron expression, in local time, for when it is due."""
    flow: Link | None = None
    """A flow to run on a tick instead of the agent."""
    deliver: Many[Link] | None = None
    """Sinks to use instead of the agent's."""

    @model_validator(mode="after")
    def _has_one_calendar(self) -> Self:
        given = [key for key in ("every", "at", "cron") if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"It sets {' and '.join(given)}, but a level has one calendar. Keep one.")
        return self


class SecondLevel(LevelSettings):
    """The level that notices."""

    context: Count = 1_000
    """The most tokens of history that a prompt holds."""
    probes: Many[Probe] = ()
    """What to observe."""


class HourLevel(LevelSettings):
    """The level that writes digests."""

    context: Count = 16_000
    """The most tokens of history that a prompt holds."""


class DayLevel(LevelSettings):
    """The level that writes reports."""

    context: Count = 64_000
    """The most tokens of history that a prompt holds."""
