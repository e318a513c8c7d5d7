"""From the entries of an agent's `tools` to the tools themselves."""

import re
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module

from tickover_schedules.definitions import Agent, Definitions
from tickover_schedules.definitions.tools import GROUPS, MCP
from tickover_schedules.fields import suggest
from tickover_store.errors import Invalid
from tickover_workers.agent.brief import Brief
from tickover_workers.isolation import resolve
from tickover_workers.tools.python import from_function
from tickover_workers.tools.scope import Scope
from tickover_workers.tools.tool import Tool

_READ_ONLY = {"list_tasks", "recall", "read_file", "list_files", "ask_human"}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def equip(scope: Scope, sources: Sequence[str] | None = None) -> None:
    """Fill the toolbox, by default from the agent's own `tools`."""
    sources = scope.agent.tools if sources is None else sources
    names: list[str] = []
    # The toolsmith comes last, to find the base tools in place.
    for source in sorted(dict.fromkeys(sources), key=lambda source: source == "toolsmith"):
        for tool in _load(source, scope):
            names.append(tool.name)
            scope.toolbox.add(tool, source=source)
    # An MCP server's tools are known only now. A misspelt name must not let one run unasked.
    if any(source.startswith(MCP) for source in sources):
        absent = [source for source in scope.agent.tool_sources() if source not in sources]
        if not any(source.startswith(MCP) for source in absent):
            names += [name for source in absent for name in _names(source)]
            for problem in _unmatched(scope.task.agent, scope.agent, names):
                raise Invalid(problem)


def narrowed(sources: Sequence[str], brief: Brief) -> tuple[str, ...]:
    """The sources that a step may load."""
    sources = sources if brief.tools is None else brief.tools
    return tuple(s for s in sources if not brief.read_only or _READ_ONLY.intersection(GROUPS.get(s, ())))


def denied(brief: Brief) -> set[str]:
    """The tools that a step may not have, although their group is loaded."""
    changing = {name for names in GROUPS.values() for name in names} - _READ_ONLY
    return (changing if brief.read_only else set()) | ({"ask_human"} if brief.unattended else set())


def problems(definitions: Definitions, name: str) -> list[str]:
    """What is wrong with an agent's tools, `approve` and `runner`.

    This imports the operator's modules, so their folder must be on the path. It starts no MCP server:
    if the agent has one, a name in `approve` that matches nothing fails its tasks instead.
    """
    agent = definitions.agents[name]
    found = []
    names: dict[str, list[str]] = {}
    for source in agent.tool_sources():
        try:
            names[source] = _names(source)
        except Invalid as error:
            found.append(f"agents.{name}.tools: {error}")
    if not found and not any(source.startswith(MCP) or "${" in source for source in names):
        found += _unmatched(name, agent, [tool for tools in names.values() for tool in tools])
    found += _clashes(name, agent, names)
    if agent.runner and "${" not in agent.runner:
        try:
            if not callable(resolve(agent.runner)):
                raise Invalid(f"{agent.runner!r} is not a function. It is called as runner(task, context).")
        except Invalid as error:
            found.append(f"agents.{name}.runner: {error}")
    return found


def _load(source: str, scope: Scope) -> Iterable[Tool]:
    tools: Iterable[Tool]
    if source in GROUPS:
        tools = import_module(f"tickover_workers.tools.groups.{source}").tools(scope)
    elif source.startswith(MCP):
        tools = import_module("tickover_workers.tools.mcp").tools(scope, source.removeprefix(MCP))
    else:
        tools = _functions(source)
    return tools


def _names(source: str) -> list[str]:
    if source in GROUPS or source.startswith(MCP) or "${" in source:
        return list(GROUPS.get(source, ()))
    return [tool.name for tool in _functions(source)]


def _functions(reference: str) -> list[Tool]:
    """A reference names one function, which the model knows by that name, or a list of them."""
    found = resolve(reference)
    listed = isinstance(found, list | tuple)
    functions = found if listed else [found]
    if not all(map(callable, functions)):
        raise Invalid(f"{reference!r} is not a function or a list of them, so it cannot be a tool.")
    name = None if listed else re.split("[:.]", reference)[-1]
    tools = [from_function(function, name=name) for function in functions]
    for tool in tools:
        if not _NAME.fullmatch(tool.name):
            raise Invalid(f"{tool.name!r} cannot name a tool. Use up to 64 of A-Z, a-z, 0-9, _ and -.")
    return tools


def _unmatched(name: str, agent: Agent, tools: list[str]) -> Iterator[str]:
    sources = agent.tool_sources()
    known = [*tools, *sources, *(tool for source in sources for tool in GROUPS.get(source, ()))]
    for wanted in agent.approve:
        if wanted != "*" and wanted not in known and "${" not in wanted:
            yield f"agents.{name}.approve: {wanted!r} matches none of its tools. {suggest(wanted, known)}"


def _clashes(name: str, agent: Agent, names: dict[str, list[str]]) -> list[str]:
    found = {}
    for sources in (agent.tools, agent.second.tools, agent.minute.tools, agent.hour.tools, agent.day.tools):
        owners: dict[str, str] = {}
        for source in dict.fromkeys(sources or ()):
            for tool in names.get(source, ()):
                if tool in owners:
                    found[tool] = f"{owners[tool]!r} and {source!r} both have a tool named {tool!r}."
                owners[tool] = source
    return [f"agents.{name}.tools: {clash} Rename one." for clash in found.values()]
