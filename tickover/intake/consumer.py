"""Turns other services' messages into tasks and signals.

Dealing with a message twice is harmless, because its id is its key. So no worker owns what it takes:
whatever lingers among the taken messages is dealt with by whichever worker notices.
"""

import threading
from contextlib import closing
from functools import partial

import structlog

from tickover.intake.messages import CeleryMessage, Malformed, SignalArguments, decode
from tickover_store.agents import registry, signals
from tickover_store.log import events
from tickover_store.model.errors import Conflict, Invalid, Refused, StoreLost, StoreUnavailable, TickoverError
from tickover_store.model.inputs import text_or_input
from tickover_store.model.times import to_ms
from tickover_store.redis.keys import intake_queues
from tickover_store.redis.loops import run_loop, start_loop
from tickover_store.redis.store import Store
from tickover_store.tasks import celery_results, intake, lifecycle

_LINGER_SECONDS = 3.0

log = structlog.get_logger()


def run(store: Store, stopping: threading.Event) -> None:
    with closing(intake.IntakeQueue(store)) as inlet:
        for queue in intake_queues(store.namespace):  # Redis cannot block on several lists and move from one.
            start_loop(store, "intake", partial(_take, store, inlet, queue, [], stopping), stopping)
        run_loop(store, "intake", partial(_rescue, store, inlet, set()), stopping)


def _take(
    store: Store, inlet: intake.IntakeQueue, queue: str, held: list[bytes], stopping: threading.Event
) -> None:
    """`held` outlasts an outage, so that messages are not taken faster than they can be stored."""
    try:
        if not held and (raw := inlet.take(queue)) is not None:
            held.append(raw)
        if held:
            _deal_with(store, inlet, held[0])
            held.clear()
    except Exception:
        if not stopping.is_set():  # Stopping closes the connection under a blocked read.
            raise


def _rescue(store: Store, inlet: intake.IntakeQueue, seen: set[bytes]) -> float:
    taken = inlet.taken()
    for raw in taken:
        if raw in seen:
            _deal_with(store, inlet, raw)
    seen.clear()
    seen.update(taken)
    return _LINGER_SECONDS


def _deal_with(store: Store, inlet: intake.IntakeQueue, raw: bytes) -> None:
    message_id = None
    try:
        message = decode(raw)
        message_id = message.id
        if _is_stale(store, message):
            _decline(store, message_id, Refused("The message expired before a worker took it."))
        else:
            _accept(store, message)
    except (StoreUnavailable, StoreLost):
        raise
    except Malformed as error:
        _refuse(store, raw, error.message_id, Invalid(str(error)))
    except Conflict as error:
        _decline(store, message_id, error)
    except TickoverError as error:
        _refuse(store, raw, message_id, error)
    except Exception as error:  # Whatever is wrong with one message must not hold up those behind it.
        log.exception("A message could not be handled", message=message_id)
        _refuse(
            store, raw, message_id, Invalid(f"The message could not be handled ({type(error).__name__}).")
        )
    inlet.release(raw)


def _is_stale(store: Store, message: CeleryMessage) -> bool:
    """One that a worker stored in time, before it died, is not."""
    if not message.expires or to_ms(message.expires) >= store.now():
        return False
    request = message.request
    return not intake.is_stored(
        store, request.agent, message.key, signal=isinstance(request, SignalArguments)
    )


def _accept(store: Store, message: CeleryMessage) -> None:
    request, key = message.request, message.key
    if isinstance(request, SignalArguments):
        if message.eta:
            raise Invalid("A signal cannot have a countdown or an eta. Submit a task instead.")
        receipt = signals.send(
            store, request.agent, request.text, key=key, urgent=request.urgent, source="celery"
        )
        celery_results.succeed(store, [message.id], {"id": receipt.id, "agent": request.agent})
        return
    task, _ = lifecycle.submit(
        store,
        request.agent,
        text_or_input(request.text, request.input),
        key=key,
        at=request.at or message.eta,
        next_tick=request.next_tick,
        priority=request.priority,
    )
    celery_results.promise(store, message.id, task.id)


def _refuse(store: Store, raw: bytes, message_id: str | None, error: TickoverError) -> None:
    registry.version(store)  # A store that this release cannot use is no fault of the message.
    intake.set_aside(store, raw, message_id, str(error))
    _decline(store, message_id, error)


def _decline(store: Store, message_id: str | None, error: TickoverError) -> None:
    """All that a conflict or an expiry gets: the sender asked for those, so `status` is silent."""
    events.emit(store, "message.rejected", {"id": message_id, "reason": str(error)})
    if message_id:
        celery_results.fail(store, [message_id], error)
    log.warning("A message was refused", message=message_id, reason=str(error))
