"""What Redis holds for a namespace, read without the product's help."""

from tickover_store.redis.store import Store

_READERS = {
    "string": lambda redis, key: redis.get(key),
    "hash": lambda redis, key: redis.hgetall(key),
    "list": lambda redis, key: redis.lrange(key, 0, -1),
    "set": lambda redis, key: redis.smembers(key),
    "zset": lambda redis, key: redis.zrange(key, 0, -1, withscores=True),
    "stream": lambda redis, key: [entry_id for entry_id, _ in redis.xrange(key)],
    "none": lambda redis, key: None,
}


def contents(store: Store, pattern: str = "*") -> dict[str, object]:
    """By key, without the namespace's prefix."""
    return {
        key.removeprefix(store.keys.prefix): _READERS[store.redis.type(key)](store.redis, key)
        for key in store.redis.scan_iter(store.keys.prefix + pattern, count=1_000)
    }
