"""The worker's side of an attempt: brief a process, and turn the way it ends into an outcome."""

from functools import partial

from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model.entries import Message
from tickover_store.model.errors import Invalid
from tickover_store.model.outcomes import Failed, Outcome
from tickover_workers import context, isolation
from tickover_workers.agent import inventory, outputs
from tickover_workers.agent.brief import Brief
from tickover_workers.agent.grants import granted
from tickover_workers.agent.order import Order, Result
from tickover_workers.attempts.run import Interrupted, Run
from tickover_workers.models.endpoint import Endpoint


def attempt(run: Run) -> Outcome:
    brief = Brief.model_validate(run.spec or {})
    try:
        order = _order(run, brief)
    except Invalid as error:
        return Failed(code="model_not_found", message=str(error))
    ending = run.isolated(
        "tickover_workers.agent.process:main",
        partial(_with_prompt, run, brief, order),
        env=order.secrets,
        secrets=list(order.hidden.values()),
        timeout=order.agent.timeout,
        memory_limit=order.agent.memory_limit,
    )
    if not isinstance(ending, isolation.Returned):
        return _outcome(ending, order)
    result = Result.model_validate(ending.value)
    run.hold(*result.entries)
    return result.outcome


def _order(run: Run, brief: Brief) -> Order:
    overrides = brief.model_dump(include={"workspace", "timeout"}, exclude_none=True)
    agent = run.agent.model_copy(update=overrides) if overrides else run.agent
    level = agent.level(run.task.level or "minute")
    model = brief.model or level.model or agent.model
    modelless = agent.runner and model not in run.definitions.models
    endpoints = () if modelless else _endpoints(run.definitions, model, brief)
    return Order(
        task=run.task,
        agent=agent,
        brief=brief.model_copy(update={"history": ()}),
        folder=str(run.folder),
        sources=inventory.narrowed(agent.tools if level.tools is None else level.tools, brief),
        endpoints=endpoints,
        secrets=granted(agent.env),
        inbox=tuple(run.inbox),
        turns=run.turns,
        round=run.round,
    )


def _with_prompt(run: Run, brief: Brief, order: Order) -> Order:
    if not any(isinstance(entry, Message) for entry in run.journal):
        run.hold(*_briefed(context.opening(run), brief))
    return order.model_copy(update={"journal": tuple(run.journal)})


def _briefed(opening: list[Message], brief: Brief) -> list[Message]:
    """There is one system message: many chat templates refuse a second."""
    parts = [
        *(message.content for message in opening if message.role == "system"),
        outputs.instructions(brief),
    ]
    system = Message(role="system", content="\n\n".join(filter(None, parts)))
    return [system, *brief.history, *(message for message in opening if message.role != "system")]


def _endpoints(definitions: Definitions, first: str, brief: Brief) -> tuple[Endpoint, ...]:
    chain: dict[str, Endpoint] = {}
    name: str | None = first
    while name and name not in chain:
        model = definitions.models.get(name)
        if model is None:
            raise Invalid(f"There is no [models.{name}] any more. Define it, apply, and requeue the task.")
        params = brief.params if not chain else brief.fallback_params if len(chain) == 1 else None
        chain[name] = Endpoint.of(name, model, params)
        name = (brief.fallback if name == first else None) or model.fallback
    return tuple(chain.values())


def _outcome(ending: isolation.Ending, order: Order) -> Outcome:
    setting = f"agents.{order.task.agent}"
    match ending:
        case isolation.TimedOut():
            limit = "its step's timeout" if order.brief.timeout else f"{setting}.timeout"
            message = (
                f"The attempt was stopped after {order.agent.timeout:g} s. If it needs longer, raise {limit}."
            )
            return Failed(code="timeout", message=message, retry=True)
        case isolation.OutOfMemory():
            message = f"The attempt ran out of memory. If it needs more, raise {setting}.memory_limit."
            return Failed(code="memory_limit", message=message, retry=True)
        case isolation.Crashed(message):
            return Failed(code="crashed", message=message, retry=True)
        case isolation.Raised(message):
            return Failed(code="error", message=message, retry=True)
    raise Interrupted
