"""Which of the rights that Tickover needs a Redis user lacks."""

import json
from typing import Any

from redis.exceptions import NoPermissionError, ResponseError

from tickover_store.redis.keys import celery_result, intake_queues, tick_queue
from tickover_store.redis.store import Store

# It names no key and calls no command, so unlike the store's scripts it runs for any user who may run one.
_ALLOWED = """#!lua flags=no-writes,allow-oom
local allowed = {}
for i, command in ipairs(cjson.decode(ARGV[1])) do
  allowed[i] = redis.acl_check_cmd(unpack(command)) and 1 or 0
end
return allowed"""

Trials = dict[str, list[str]]
"""For each right, as an ACL spells it, a command that needs it."""


def missing_on_store(store: Store) -> list[str]:
    key = store.keys.meta
    commands = [
        *(["time"], ["multi"], ["scan", "0"], ["unlink", key], ["pexpire", key, "1"], ["set", key, "v"]),
        *(["hset", key, "f", "v"], ["zadd", key, "1", "m"], ["sadd", key, "m"], ["rpush", key, "v"]),
        *(["xadd", key, "*", "f", "v"], ["xinfo", "groups", key], ["blpop", key, "1"]),
    ]
    if denied := _denied(store.redis, {f"~{store.keys.prefix}*": ["hget", key, "f"]}):
        return denied
    return _denied(store.redis, {f"+{command[0]}": command for command in commands})


def missing_on_broker(store: Store) -> list[str]:
    name = f"tickover.{store.namespace}"
    queue = tick_queue(store.namespace)
    return _denied(
        store.broker,
        {
            f"~*{name}.*": ["del", queue, f"_kombu.binding.{queue}"],
            "&*": ["subscribe", f"/{store.broker.get_connection_kwargs()['db']}.{name}.control.pidbox"],
        },
    )


def missing_for_intake(store: Store) -> list[str]:
    """Only other services' Celery messages need these."""
    queue, urgent, *_ = intake_queues(store.namespace)
    return _denied(
        store.broker,
        {
            f"~{queue}": ["lpush", queue, "v"],
            f"~{queue}??[369]": ["lpush", urgent, "v"],
            f"~{celery_result('*')}": ["set", celery_result("id"), "v"],
        },
    )


def _denied(server: Any, trials: Trials) -> list[str]:
    try:
        allowed = server.eval(_ALLOWED, 0, json.dumps(list(trials.values())))
    except NoPermissionError:
        return ["+@scripting"]
    except ResponseError:  # a host that has renamed a command, or that answers no such question
        return []
    return [right for right, may in zip(trials, allowed, strict=True) if not may]
