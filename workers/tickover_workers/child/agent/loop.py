"""The agent loop: ask the model, run its tools, repeat.

It keeps no state but the journal, so a new attempt simply enters it again.
"""

from functools import partial

from tickover_store.model.entries import Reply
from tickover_store.model.outcomes import Outcome
from tickover_workers.child.agent import model_calls, outputs, prompt
from tickover_workers.child.agent.journal import Journal
from tickover_workers.child.agent.tool_calls import ToolCallRunner
from tickover_workers.child.tools import results
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.toolbox import Toolbox
from tickover_workers.llm.endpoint import Endpoint
from tickover_workers.protocol.agent import AgentJob


def run(job: AgentJob, journal: Journal, context: ToolContext) -> Outcome:
    calls = ToolCallRunner(job, journal, context)
    turns = job.turns
    while True:
        reply = journal.open_reply()
        if reply and (waiting := calls.run(reply)):
            return waiting
        interrupted = journal.take_messages()
        if reply and not interrupted and (outcome := outputs.conclude(reply, job.options, journal)):
            return outcome
        if turns >= job.agent.max_turns:
            return outputs.out_of_turns(job.task.agent, turns)
        answer = model_calls.ask(job.endpoints, journal, context, partial(_compose, journal, context.toolbox))
        if not isinstance(answer, Reply):
            return answer
        turns += 1


def _compose(journal: Journal, toolbox: Toolbox, endpoint: Endpoint, limit: int | None) -> prompt.Prompt:
    journal.take_messages()
    built = prompt.build(journal.entries, toolbox, endpoint.name, limit)
    if not built.cut_results or results.READER in toolbox:
        return built
    toolbox.add(results.reader(journal.results), free=True)
    return prompt.build(journal.entries, toolbox, endpoint.name, limit)
