"""The agent loop: ask the model, run its tools, repeat.

It keeps no state but the journal, so a new attempt simply enters it again.
"""

from functools import partial

from tickover_store.model.entries import Reply
from tickover_store.model.outcomes import Outcome
from tickover_workers.agent import asking, outputs, prompt, results
from tickover_workers.agent.calls import Calls
from tickover_workers.agent.journal import Journal
from tickover_workers.agent.order import Order
from tickover_workers.models.endpoint import Endpoint
from tickover_workers.tools.scope import Scope
from tickover_workers.tools.toolbox import Toolbox


def converse(order: Order, journal: Journal, scope: Scope) -> Outcome:
    calls = Calls(order, journal, scope)
    turns = order.turns
    while True:
        reply = journal.open_reply()
        if reply and (waiting := calls.run(reply)):
            return waiting
        interrupted = journal.take_messages()
        if reply and not interrupted and (outcome := outputs.conclude(reply, order.brief, journal)):
            return outcome
        if turns >= order.agent.max_turns:
            return outputs.out_of_turns(order.task.agent, turns)
        answer = asking.ask(order.endpoints, journal, scope, partial(_compose, journal, scope.toolbox))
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
