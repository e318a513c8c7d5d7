"""Tries the Python code that the file names, for `check` and `apply`."""

from collections.abc import Iterator

from tickover_schedules.definitions import flows
from tickover_schedules.definitions.fields import Problem
from tickover_schedules.definitions.tools import is_code
from tickover_schedules.definitions.variables import placeholders
from tickover_store.model.errors import Invalid
from tickover_workers.child import inventory
from tickover_workers.child.agent.output_format import OutputFormat
from tickover_workers.process.modules import resolve
from tickover_workers.protocol.base import WorkerApi, job_entry
from tickover_workers.protocol.commands import CheckCodeJob, CodeReport, DeclaredTool


@job_entry(CheckCodeJob)
def check_code(job: CheckCodeJob, worker: WorkerApi) -> CodeReport:
    problems = [problem for table, name in job.owners for problem in _problems(job, table, name)]
    if problems or not job.declare:
        return CodeReport(problems=problems)
    agents = [job.definitions.agents[name] for table, name in job.owners if table == "agents"]
    sources = {source for agent in agents for source in agent.tool_sources()}
    return CodeReport(
        tools={
            source: [DeclaredTool(t.name, t.description, t.parameters) for t in inventory.own_tools(source)]
            for source in sources
            if is_code(source) and not placeholders(source)
        }
    )


def _problems(job: CheckCodeJob, table: str, name: str) -> Iterator[Problem]:
    definitions = job.definitions
    if table == "agents":
        agent = definitions.agents[name]
        references = agent.probe_calls()
        if isinstance(agent.output, str) and not placeholders(agent.output):
            try:
                OutputFormat.named(agent.output)
            except Invalid as error:
                yield (table, name, "output"), str(error)
        for problem in inventory.problems(definitions, name, job.served.get(name)):
            place, _, why = problem.partition(": ")
            yield tuple(place.split(".")), why
    else:
        references = flows.references(definitions.flows[name])
    for keys, reference in references:
        try:
            if not placeholders(reference) and not callable(resolve(reference)):
                raise Invalid(f"{reference!r} is not a function.")
        except Invalid as error:
            yield (table, name, *keys), str(error)
