"""The other services, which send work through every fault, and the model that answers it."""

import itertools
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from tests.fleet.servers import until
from tickover.testing import Answer, HttpError, ModelRequest, ToolUse
from tickover_store.agents import signals
from tickover_store.model.errors import LimitExceeded
from tickover_store.redis.connection import celery_settings
from tickover_store.redis.store import Store
from tickover_store.tasks import lifecycle

TURNS = 3
_ORDER = re.compile(r"Handle (order-\d+)( poison-\w+)?")
_SIGNAL_EVERY = 10
_POISON_EVERY = 47
_REFUSALS = {
    "poison-bare": HttpError(400, "Bad request"),
    "poison-filtered": HttpError(400, "The prompt was blocked by the content filter"),
    "poison-crashing": HttpError(500),
}
_Result = TypeVar("_Result")
_serial = itertools.count()


def order_of(request: ModelRequest) -> str | None:
    """None for a tick, even one whose history mentions orders."""
    match = _ORDER.fullmatch(request.prompt.strip().splitlines()[-1])
    return match[1] if match else None


def is_poisoned(text: object) -> bool:
    return "poison-" in str(text)


def _poison(number: int) -> str:
    """The end of some texts, for which the model refuses every prompt that holds them."""
    turn, rest = divmod(number, _POISON_EVERY)
    return f" {list(_REFUSALS)[turn % len(_REFUSALS)]}" if rest == 10 else ""


def script(request: ModelRequest) -> Answer | HttpError:
    """No two replies are the same, so a second one for the same turn shows."""
    said = request.text
    for words, refusal in _REFUSALS.items():
        if words in said:
            return refusal
    order, text = order_of(request), f"reply {next(_serial)}"
    if order and request.turn < TURNS - 1:
        return Answer(text, calls=[ToolUse(("charge", "ship")[request.turn], {"order": order})], delay=0.1)
    return Answer(text, delay=0.1)


@dataclass
class Acknowledged:
    orders: dict[str, str | None] = field(default_factory=dict)
    """The task's id, or None where the broker accepted a Celery message."""
    signals: list[str] = field(default_factory=list)


def send(store: Store, count: int, seconds: float) -> Acknowledged:
    """Spread orders over the time, repeating each under its key until it is acknowledged."""
    sent, began = Acknowledged(), time.monotonic()
    with Celery("shop", set_as_current=False) as app:
        app.conf.update(celery_settings(store.url))
        for number in range(count):
            time.sleep(max(0, began + seconds * number / count - time.monotonic()))
            order = f"order-{number}"
            request = f"Handle {order}{_poison(number)}"
            if number % 4:
                submit = partial(lifecycle.submit, store, "shop", request, key=order)
                sent.orders[order] = _until_taken(submit).task.id
            else:
                until(_publisher(app, store, order, request))
                sent.orders[order] = None
            if number % _SIGNAL_EVERY == 0:
                text = f"signal-{number}{_poison(number)}."
                _until_taken(partial(signals.send, store, "watch", text, key=text))
                sent.signals.append(text)
    return sent


def _until_taken(call: Callable[[], _Result]) -> _Result:
    def attempt() -> _Result | None:
        with suppress(LimitExceeded):  # Redis is full
            return call()

    return until(attempt)


def _publisher(app: Celery, store: Store, order: str, text: str) -> Callable[[], bool]:
    def publish() -> bool:
        arguments = {"agent": "shop", "text": text, "key": order}
        try:
            app.send_task("tickover.submit", kwargs=arguments, queue=store.namespace, retry=False)
        except (OperationalError, RedisError):
            return False
        return True

    return publish
