"""Procedures, in the shape of AgentScope's SOP files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, ValidationError, ValidationInfo, model_validator

from tickover_schedules.definitions.fields import (
    CASELESS,
    Count,
    Many,
    Name,
    Problem,
    Section,
    dotted,
    explain,
    refusal,
    tidy,
)
from tickover_store.common.files import read_json
from tickover_store.model.errors import TickoverError

_FOREIGN = "agentscope"
_OURS = ("file", "deliver")
"""Keys that only tickover.toml may set."""


class _Part(Section):
    """A table of a procedure, in tickover.toml or in an AgentScope file."""

    @model_validator(mode="before")
    @classmethod
    def _skip_foreign_fields(cls, data: Any, info: ValidationInfo) -> Any:
        """AgentScope ignores fields that it does not know. In tickover.toml they are refused as typos."""
        if info.context == _FOREIGN and isinstance(data, dict):
            return {key: value for key, value in data.items() if key in cls.model_fields}
        return data


class Seat(_Part):
    """An agent in one conversation."""

    agent_id: str
    session_key: str
    """Steps with the same key share a conversation."""


class Verifier(_Part):
    """Who judges a step's submission: an agent or a person."""

    type: Annotated[Literal["agent", "human"], CASELESS]
    agent: Seat | None = None
    criteria: str = ""
    question: str = ""

    @model_validator(mode="after")
    def _has_its_agent(self) -> Self:
        if self.type == "agent" and self.agent is None:
            raise refusal([(("agent",), 'A verifier of type "agent" needs this key.')])
        return self

    @property
    def seat(self) -> Seat | None:
        return self.agent if self.type == "agent" else None


class SopStep(_Part):
    """One step of a procedure: who does it, and who judges it."""

    version: Annotated[Literal["v1"], CASELESS] = "v1"
    subject: str
    description: str = ""
    executor: Seat
    verifier: Verifier | None = None
    max_attempts: Count = 3
    """The run fails after this many rejections."""


class Parameters(Section):
    """What a chat endpoint knows. Other parameters are switches of AgentScope's own, and are skipped."""

    model_config = ConfigDict(extra="ignore")

    temperature: float | None = None
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    max_tokens: Count | None = None
    seed: int | None = None
    stop: str | list[str] | None = None
    reasoning_effort: str | None = None
    parallel_tool_calls: bool | None = None


class ModelChoice(_Part):
    """A model, and what to send it."""

    model: str
    """The name of a `[models.*]` table, or the `name` in one."""
    parameters: Parameters = Field(default_factory=Parameters)
    type: str = ""
    credential_id: str = ""
    model_class: str = ""

    def among(self, models: Mapping[str, str]) -> str | None:
        """Which table it means, given each table's model name."""
        if self.model in models:
            return self.model
        return next((table for table, name in models.items() if name == self.model), None)

    @property
    def params(self) -> dict[str, JsonValue]:
        return self.parameters.model_dump(exclude_none=True)


class SessionSettings(_Part):
    """The model and the permissions of one session."""

    chat_model_config: ModelChoice | None = None
    fallback_chat_model_config: ModelChoice | None = None
    permission_mode: Annotated[
        Literal["default", "accept_edits", "explore", "bypass", "dont_ask"], CASELESS
    ] = "default"


class Sop(_Part):
    """Steps in order, each of which may have to pass a verifier."""

    kind: Literal["sop"] = "sop"
    file: str | None = None
    """An AgentScope SOP file that holds the other keys."""
    deliver: Many[Name] = ()
    """The sinks that get its result, its failure and its questions."""
    name: str = ""
    description: str = ""
    steps: Many[SopStep] = ()
    workspace_grain: Annotated[Literal["run", "per_session_key"], CASELESS] = "run"
    session_settings: dict[str, SessionSettings] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_steps(self) -> Self:
        if not self.steps:
            raise refusal([(("steps",), "A procedure needs at least one step.")])
        return self

    def missing_models(self, models: Mapping[str, str]) -> list[str]:
        """A warning for each model that a session asks for and no table offers."""
        return [
            f"Session {key!r} asks for the {role} {choice.model!r}, which no [models.*] table names, "
            "so its agent keeps its own."
            for key, session in self.session_settings.items()
            for role, choice in [
                ("model", session.chat_model_config),
                ("fallback model", session.fallback_chat_model_config),
            ]
            if choice and not choice.among(models)
        ]


def inline_files(flows: object, folder: Path) -> object:
    """The raw `[flows]` table with each procedure's `file` read in, so that workers never need the file."""
    if not isinstance(flows, dict):
        return flows
    tables, problems = dict(flows), list[Problem]()
    for name, table in flows.items():
        if not isinstance(table, dict) or tidy(str(table.get("kind"))) != "sop":
            continue
        if not isinstance(file := table.get("file"), str):
            continue
        place = ("flows", name, "file")
        if others := sorted(table.keys() - {"kind", *_OURS}):
            problems.append((place, f"A file holds the whole procedure. Remove {', '.join(others)}."))
            continue
        try:
            tables[name] = _read(folder / Path(file).expanduser()).model_dump(mode="json") | table
        except TickoverError as error:
            problems.append((place, str(error)))
        except ValidationError as error:
            problems += [
                (place, f"In {file}, {dotted(at) or 'at the top'}: {why}") for at, why in explain(error)
            ]
    if problems:
        raise refusal(problems)
    return tables


def _read(path: Path) -> Sop:
    data = read_json(path)
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if key not in _OURS} | {"kind": "sop"}
    return Sop.model_validate(data, context=_FOREIGN)
