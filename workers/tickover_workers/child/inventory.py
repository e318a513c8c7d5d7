"""From the entries of an agent's `tools` to the tools themselves."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module

from pydantic import JsonValue

from tickover_schedules.definitions.agents import Agent
from tickover_schedules.definitions.fields import suggest
from tickover_schedules.definitions.namespace import Definitions
from tickover_schedules.definitions.tools import GROUPS, MCP
from tickover_store.model import owners
from tickover_store.model.errors import Invalid
from tickover_store.model.outcomes import Outcome
from tickover_workers.child.groups import mcp
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.tool import Call, Tool, ToolError
from tickover_workers.process.modules import CannotLoad, resolve

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def load_tools(context: ToolContext, sources: Sequence[str] | None = None) -> None:
    """Fill the toolbox, by default from the agent's own `tools`."""
    sources = context.agent.tools if sources is None else sources
    names: list[str] = []
    # The toolsmith comes last, to find the base tools in place.
    for source in sorted(dict.fromkeys(sources), key=lambda source: source == "toolsmith"):
        names += add(context, source)
    # An MCP server's tools are known only now. A misspelt name must not let one run unasked.
    if any(source.startswith(MCP) for source in sources):
        absent = [source for source in context.agent.tool_sources() if source not in sources]
        if not any(source.startswith(MCP) for source in absent):
            names += [name for source in absent for name in _names(source)]
            for problem in _unmatched(context.task.agent, context.agent, names):
                raise Invalid(problem)


def load_failure(code: str, error: Exception, context: ToolContext) -> Outcome:
    """What it means for the attempt. `code` says what could not be loaded."""
    cause = "cannot_load" if isinstance(error, CannotLoad) else code
    cause = "mcp_unavailable" if isinstance(error, ToolError) else cause
    return owners.outcome_of(cause, context.toolbox.mask(str(error)), shown_as=code)


def add(context: ToolContext, source: str) -> list[str]:
    """Put the tools of one entry in the toolbox, and return their names."""
    tools = list(_load(source, context))
    for tool in tools:
        context.toolbox.add(tool, source=source)
    return [tool.name for tool in tools]


def lists(agent: Agent) -> list[Sequence[str]]:
    """The agent's `tools`, and those of each level that has its own."""
    levels = (agent.second, agent.minute, agent.hour, agent.day)
    return [agent.tools, *(level.tools for level in levels if level.tools is not None)]


def problems(definitions: Definitions, name: str, served: Mapping[str, list[str]] | None = None) -> list[str]:
    """What is wrong with an agent's tools, `approve` and `runner`.

    This imports the operator's modules, so their folder must be on the path. It starts no MCP server, so
    `approve` is judged only if `served` has the names of every server's tools, by their entry in `tools`.
    """
    agent = definitions.agents[name]
    served = served or {}
    found = []
    names: dict[str, list[str]] = {}
    for source in agent.tool_sources():
        try:
            names[source] = served.get(source) or _names(source)
        except Invalid as error:
            found.append(f"agents.{name}.tools: {error}")
    if not found and not any(source.startswith(MCP) or "${" in source for source in names.keys() - served):
        found += _unmatched(name, agent, [tool for tools in names.values() for tool in tools])
    found += _clashes(name, agent, names)
    if agent.runner and "${" not in agent.runner:
        try:
            runner(agent.runner)
        except Invalid as error:
            found.append(f"agents.{name}.runner: {error}")
    return found


def runner(reference: str) -> Callable[..., object]:
    function: Callable[..., object] = resolve(reference)
    if not callable(function):
        raise Invalid(f"{reference!r} is not a function. It is called as runner(task, context).")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise Invalid(
            f"{reference!r} yields, as a flow's runner does. An agent's runner returns its output, "
            "and streams with context.report_text."
        )
    return function


def _load(source: str, context: ToolContext) -> Iterable[Tool]:
    tools: Iterable[Tool]
    if source in GROUPS:
        tools = import_module(f"tickover_workers.child.groups.{source}").tools(context)
    elif source.startswith(MCP):
        tools = mcp.tools(context, source.removeprefix(MCP))
    else:
        tools = [replace(tool, run=partial(_run_own, tool, context)) for tool in _functions(source)]
    return tools


def _run_own(tool: Tool, context: ToolContext, call: Call) -> JsonValue:
    context.enter_own_code()
    return tool.run(call)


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
    for sources in lists(agent):
        owners: dict[str, str] = {}
        for source in dict.fromkeys(sources):
            for tool in names.get(source, ()):
                if tool in owners:
                    found[tool] = f"{owners[tool]!r} and {source!r} both have a tool named {tool!r}."
                owners[tool] = source
    return [f"agents.{name}.tools: {clash} Rename one." for clash in found.values()]
