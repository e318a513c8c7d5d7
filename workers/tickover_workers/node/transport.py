"""Kombu's Redis transport, changed so that a worker can start on a Redis that is past `maxmemory`.

Such a Redis refuses every transaction, even one that only reads, and the record of a queue's binding. Neither
is needed: doorbells and ticks are put straight on their queues, and control messages are published.
"""

from contextlib import suppress
from typing import Any

import kombu.transport
from kombu.transport import redis as kombu_redis
from redis.exceptions import ExecAbortError, OutOfMemoryError

_Channel: Any = kombu_redis.Channel
_SentinelChannel: Any = kombu_redis.SentinelChannel


class _FullRedisChannel:
    """Overrides what declaring and consuming a queue call."""

    def _queue_bind(self, *binding: object) -> None:
        with suppress(OutOfMemoryError):
            _Channel._queue_bind(self, *binding)

    def maybe_refresh_binding_expiry(self) -> None:
        with suppress(OutOfMemoryError, ExecAbortError):
            _Channel.maybe_refresh_binding_expiry(self)

    def _size(self: Any, queue: str) -> int:
        with self.conn_or_acquire() as client:
            return sum(client.llen(self._q_for_pri(queue, step)) for step in self.priority_steps)


class PlainTransport(kombu_redis.Transport):
    """For one server."""

    Channel = type("Channel", (_FullRedisChannel, _Channel), {})


class FailoverTransport(kombu_redis.SentinelTransport):
    """For a server behind Sentinel."""

    Channel = type("SentinelChannel", (_FullRedisChannel, _SentinelChannel), {})


def install() -> None:
    """For this whole process, before its first connection. Kombu chooses a transport by the URL's scheme."""
    plain, failover = (f"{__name__}:{each.__name__}" for each in (PlainTransport, FailoverTransport))
    kombu.transport.TRANSPORT_ALIASES.update(redis=plain, rediss=plain, sentinel=failover)
