"""Changing which agents and flows there are: `apply`, and agents made from a template."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from pydantic import ValidationError

from tickover_schedules import catalog, policies, probes, stubs
from tickover_schedules.calendars import calendar
from tickover_schedules.catalog import Catalog, Edition
from tickover_schedules.definitions import Agent, Definitions
from tickover_schedules.fields import Problem, check_name, dotted, explain, suggest
from tickover_store.agents import registry, ticks
from tickover_store.agents.registry import Closing, Enrolment
from tickover_store.common.batches import batched
from tickover_store.model.agent import Origin
from tickover_store.model.errors import Invalid, NotFound, Refused
from tickover_store.model.task import LEVELS, Level, Value
from tickover_store.redis.store import Store


class Changes(Value):
    added: list[str]
    changed: list[str]
    removed: list[str]
    stored: bool
    """Whether the definitions differ from those that the store had."""


def apply(store: Store, definitions: Definitions) -> Changes:
    """Nothing is written until everything is checked. If it is cut off, applying again finishes it."""
    before, now = catalog.read(store), store.now()
    records = dict(registry.records(store, registry.names(store)))
    defined = _agents_under(definitions, records)
    enrolments = [policies.of_agent(definitions.clock, name, *each) for name, each in defined.items()]
    enrolments += [policies.of_flow(definitions, name) for name in definitions.flows]
    stale = [each for each in enrolments if each.digest != records.get(each.name, {}).get("digest")]
    removed = sorted(records.keys() - {each.name for each in enrolments})
    closings = {
        name: _closings(store, before, name, records.get(name, {}), now)
        for name in (*removed, *(each.name for each in stale))
    }

    stored = registry.define(
        store, definitions.model_dump_json(by_alias=True), policies.settings(definitions)
    )
    for name in removed:
        _retire(store, name, closings[name])
    stale = [each.model_copy(update={"stretches": closings[each.name]}) for each in stale]
    changed = _enrol(store, stale, {name: agent for name, (agent, _) in defined.items()}, now)
    return Changes(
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
    origin = Origin(like, json.dumps(dict(variables), sort_keys=True))
    agent = _instance(definitions, names[0] if names else like, origin)
    for name, record in registry.records(store, names):
        if "policy" in record and registry.origin_of(record) != origin:
            raise Refused(f"The name {name} is taken. Choose another, or remove that agent first.")
    model = policies.of_agent(definitions.clock, like, agent, origin)
    enrolments = [model.model_copy(update={"name": name}) for name in names]
    return list(_enrol(store, enrolments, dict.fromkeys(names, agent), store.now(), only_new=True))


def remove(store: Store, name: str) -> None:
    """Remove an agent made from a template. Its unfinished tasks are cancelled; its history stays."""
    if registry.require(store, name).template is None:
        raise Refused(f"{name} is defined in tickover.toml. Delete it there and run `tickover apply`.")
    [(_, record)] = registry.records(store, [name])
    _retire(store, name, _closings(store, catalog.read(store), name, record, store.now()))


def _agents_under(
    definitions: Definitions, records: Mapping[str, Mapping[str, str]]
) -> dict[str, tuple[Agent, Origin]]:
    """The file's agents, and those made from them."""
    found = {name: (agent, Origin()) for name, agent in definitions.agents.items()}
    filled: dict[Origin, Agent] = {}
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


def _instance(definitions: Definitions, name: str, origin: Origin) -> Agent:
    problems: list[Problem]
    try:
        agent = Edition("", definitions).agent(name, origin)
    except ValidationError as error:
        problems = explain(error)
    else:
        problems = definitions.problems_of(name, agent)
        problems += [((), f"It needs --set {key}=VALUE.") for key in sorted(agent.unfilled())]
    if problems:
        reasons = " ".join(f"{dotted(place)}: {text}" if place else text for place, text in problems)
        raise Invalid(f"The agent {name} cannot be made from {origin.template}. {reasons}")
    return agent


def _closings(
    store: Store, edition: Edition | None, name: str, record: Mapping[str, str], now: int
) -> dict[Level, Closing]:
    """Each level's open stretch up to now, counted by the calendar under which it passed."""
    closings = {}
    for level in LEVELS:
        if edition and (stretch := ticks.stretch_of(record, level)):
            with suppress(NotFound):  # an earlier apply was cut off, and took the calendar with it
                clock = edition.definitions.clock
                slots = calendar(clock, edition.agent(name, registry.origin_of(record)), level)
                driver = policies.driver(slots, level)
                gaps = stubs.gaps_until(store, driver, stretch.start, now - clock.period(driver))
                closings[level] = Closing(
                    start=stretch.start, stubs=stubs.absorb(slots, level, stretch, now, gaps)
                )
    return closings


def _enrol(
    store: Store,
    enrolments: Sequence[Enrolment],
    defined: Mapping[str, Agent],
    now: int,
    only_new: bool = False,
) -> dict[str, bool]:
    changed: dict[str, bool] = {}
    for batch in batched(enrolments, registry.BATCH):
        # Probes go first: an enrolment that is stored is not made again.
        for each in batch:
            agent = defined.get(each.name)
            if agent and (agent.second.probes or not only_new):
                probes.schedule(store, each.name, None if agent.unfilled() else agent)
        changed |= registry.enrol(store, batch, now, only_new=only_new)
    return changed


def _retire(store: Store, name: str, closings: Mapping[Level, Closing]) -> None:
    probes.schedule(store, name, None)
    registry.retire(store, name, closings)
