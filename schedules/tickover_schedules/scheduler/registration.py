"""Changing which agents and flows there are: `apply`, and agents made from a template."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pydantic import ValidationError

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.fields import Problem, check_name, dotted, explain, suggest
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.scheduler import catalog, policies, probes, skips
from tickover_schedules.scheduler.calendars import calendar
from tickover_schedules.scheduler.catalog import Catalog, DefinitionsVersion
from tickover_store.agents import registry, ticks
from tickover_store.agents.registry import ClosedSkipRange, Registration
from tickover_store.common.batches import batched
from tickover_store.model.agent import AgentOrigin
from tickover_store.model.errors import Invalid, NotFound, Refused
from tickover_store.model.task import LEVELS, Level, Value
from tickover_store.redis.store import Store


class AppliedChanges(Value):
    """The agents and flows that an `apply` added, changed and removed."""

    added: list[str]
    changed: list[str]
    removed: list[str]
    stored: bool
    """Whether the definitions differ from those that the store had."""


def apply(store: Store, definitions: Definitions) -> AppliedChanges:
    """Nothing is written until everything is checked. If it is cut off, applying again finishes it."""
    before, now = catalog.read(store), store.now()
    records = dict(registry.records(store, registry.names(store)))
    defined = _agents_under(definitions, records)
    registrations = [policies.of_agent(definitions.clock, name, *each) for name, each in defined.items()]
    registrations += [policies.of_flow(definitions, name) for name in definitions.flows]
    stale = [each for each in registrations if each.digest != records.get(each.name, {}).get("digest")]
    removed = sorted(records.keys() - {each.name for each in registrations})
    closed = {
        name: _closed_ranges(store, before, name, records.get(name, {}), now)
        for name in (*removed, *(each.name for each in stale))
    }

    stored = registry.define(
        store, definitions.model_dump_json(by_alias=True), policies.settings(definitions)
    )
    for name in removed:
        _unregister(store, name, closed[name])
    stale = [each.model_copy(update={"skip_ranges": closed[each.name]}) for each in stale]
    changed = _register(store, stale, {name: agent for name, (agent, _) in defined.items()}, now)
    return AppliedChanges(
        added=[name for name, new in changed.items() if new],
        changed=[name for name, new in changed.items() if not new],
        removed=removed,
        stored=stored,
    )


def add(store: Store, names: Sequence[str], like: str, variables: Mapping[str, str]) -> list[str]:
    """Make agents that follow a template. Returns those that were not there already."""
    definitions = Catalog(store).definitions()
    if like not in definitions.agents:
        raise NotFound(f"tickover.toml defines no agent named {like!r}. {suggest(like, definitions.agents)}")
    for name in names:
        try:
            check_name(name)
        except ValueError as error:
            raise Invalid(str(error)) from None
    origin = AgentOrigin(like, json.dumps(dict(variables), sort_keys=True))
    agent = _instance(definitions, names[0] if names else like, origin)
    for name, record in registry.records(store, names):
        if "policy" in record and registry.origin_of(record) != origin:
            raise Refused(f"The name {name} is taken. Choose another, or remove that agent first.")
    model = policies.of_agent(definitions.clock, like, agent, origin)
    registrations = [model.model_copy(update={"name": name}) for name in names]
    return list(_register(store, registrations, dict.fromkeys(names, agent), store.now(), only_new=True))


def remove(store: Store, name: str) -> None:
    """Remove an agent made from a template. Its unfinished tasks are cancelled; its history stays."""
    if registry.require(store, name).template is None:
        raise Refused(f"{name} is defined in tickover.toml. Delete it there and run `tickover apply`.")
    [(_, record)] = registry.records(store, [name])
    _unregister(store, name, _closed_ranges(store, catalog.read(store), name, record, store.now()))


def _agents_under(
    definitions: Definitions, records: Mapping[str, Mapping[str, str]]
) -> dict[str, tuple[Agent, AgentOrigin]]:
    """The file's agents, and those made from them."""
    found = {name: (agent, AgentOrigin()) for name, agent in definitions.agents.items()}
    filled: dict[AgentOrigin, Agent] = {}
    for name, record in records.items():
        origin = registry.origin_of(record)
        if origin.template is None or name in found or name in definitions.flows:
            continue
        if origin.template not in definitions.agents:
            raise Invalid(
                f"The agent {name} was made from {origin.template}, which the file no longer defines. "
                f"Put that back, or first run `tickover agents remove {name}`."
            )
        if origin not in filled:
            filled[origin] = _instance(definitions, name, origin)
        found[name] = filled[origin], origin
    return found


def _instance(definitions: Definitions, name: str, origin: AgentOrigin) -> Agent:
    problems: list[Problem]
    try:
        agent = DefinitionsVersion("", definitions).agent(name, origin)
    except ValidationError as error:
        problems = explain(error)
    else:
        problems = definitions.problems_of(name, agent)
        problems += [((), f"It needs --set {key}=VALUE.") for key in sorted(agent.unfilled())]
    if problems:
        reasons = " ".join(f"{dotted(place)}: {text}" if place else text for place, text in problems)
        raise Invalid(f"The agent {name} cannot be made from {origin.template}. {reasons}")
    return agent


def _closed_ranges(
    store: Store, applied: DefinitionsVersion | None, name: str, record: Mapping[str, str], now: int
) -> dict[Level, ClosedSkipRange]:
    """Each level's open skip range up to now, counted by the calendar under which it passed."""
    closed = {}
    for level in LEVELS:
        if applied and (skip_range := ticks.skip_range_of(record, level)):
            with suppress(NotFound):  # an earlier apply was cut off, and took the calendar with it
                clock = applied.definitions.clock
                slots = calendar(clock, applied.agent(name, registry.origin_of(record)), level)
                driver = policies.driver(slots, level)
                gaps = skips.gaps_until(store, driver, skip_range.start, now - clock.period(driver))
                closed[level] = ClosedSkipRange(
                    start=skip_range.start, skipped=skips.absorb(slots, level, skip_range, now, gaps)
                )
    return closed


def _register(
    store: Store,
    registrations: Sequence[Registration],
    defined: Mapping[str, Agent],
    now: int,
    only_new: bool = False,
) -> dict[str, bool]:
    changed: dict[str, bool] = {}
    for batch in batched(registrations, registry.BATCH):
        # Probes go first: a registration that is stored is not made again.
        for each in batch:
            agent = defined.get(each.name)
            if agent and (agent.second.probes or not only_new):
                probes.schedule(store, each.name, None if agent.unfilled() else agent)
        changed |= registry.register(store, batch, now, only_new=only_new)
    return changed


def _unregister(store: Store, name: str, closed: Mapping[Level, ClosedSkipRange]) -> None:
    probes.schedule(store, name, None)
    registry.unregister(store, name, closed)
