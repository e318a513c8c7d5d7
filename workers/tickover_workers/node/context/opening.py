"""The messages that open a task or a tick, made when its first attempt begins."""

from tickover_store.agents import signals
from tickover_store.model.entries import Message
from tickover_store.model.text import as_text
from tickover_workers.node.attempt import Attempt
from tickover_workers.node.context.prompt import PromptBuilder
from tickover_workers.node.context.withholding import Withheld, without


def initial_messages(attempt: "Attempt", withheld: Withheld = Withheld.NOTHING) -> list[Message]:
    """The prompt of a task that has no journal yet. A minute tick takes its signals here."""
    return attempt.retry_while_unavailable(_initial_messages, attempt, withheld)


def _initial_messages(attempt: "Attempt", withheld: Withheld) -> list[Message]:
    task = attempt.task
    if task.level is None:
        text = as_text(task.input)
        model = attempt.spec.get("model") if isinstance(attempt.spec, dict) else None
        draft = PromptBuilder(
            attempt.definitions,
            attempt.agent,
            None,
            text,
            model if isinstance(model, str) else None,
            step=bool(task.step) and attempt.spec is not None,
        )
        return draft.write(without(draft.read(attempt.store, task.agent, task.id), withheld, None)).messages

    draft = PromptBuilder(attempt.definitions, attempt.agent, task.level)
    past = draft.read(attempt.store, task.agent, task.id)
    if task.level == "minute" and not past.bound:
        chosen = draft.choose_signals(past)
        taken = signals.bind(attempt.store, attempt.lease, len(chosen.signals))
        same = [signal.id for signal in taken] == [signal.id for signal in chosen.signals]
        past = chosen if same else draft.read(attempt.store, task.agent, task.id)
    return draft.write(without(past, withheld, task.level)).messages
