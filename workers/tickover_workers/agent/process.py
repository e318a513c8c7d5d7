"""Where a task's process starts."""

from contextlib import closing
from pathlib import Path
from typing import Any

from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model.errors import Invalid
from tickover_store.model.outcomes import Failed, Outcome
from tickover_workers.agent import inventory, loop, outputs, runner
from tickover_workers.agent.journal import Journal
from tickover_workers.agent.order import Order, Result
from tickover_workers.isolation import Host
from tickover_workers.tools.scope import Scope
from tickover_workers.tools.tool import ToolError
from tickover_workers.tools.toolbox import Toolbox


def main(payload: Any, host: Host) -> Result:
    order = Order.model_validate(payload)
    toolbox = Toolbox(
        task=order.task,
        approve=order.agent.approve + order.brief.approve,
        deny=inventory.denied(order.brief),
        secrets=order.hidden,
    )
    journal = Journal(order, host, toolbox.mask)

    def definitions() -> Definitions:
        return Definitions.model_validate(host.call("loop.definitions"))

    with closing(
        Scope(order.task, order.agent, definitions, Path(order.folder), host, order.secrets, toolbox)
    ) as scope:
        outcome = _work(order, journal, scope)
        if scope.lingers:  # closing may be slow or fatal, and must not cost a reply or a result
            journal.save()
    return journal.close(outcome)


def _work(order: Order, journal: Journal, scope: Scope) -> Outcome:
    try:
        inventory.equip(scope, order.sources)
        for ending in outputs.ending_tools(order.brief):
            scope.toolbox.add(ending, free=True)
    except (Invalid, ToolError) as error:
        return Failed(
            code="tools", message=scope.toolbox.mask(str(error)), retry=isinstance(error, ToolError)
        )
    if order.agent.runner:
        return runner.run(order.agent.runner, order, journal, scope)
    return loop.converse(order, journal, scope)
