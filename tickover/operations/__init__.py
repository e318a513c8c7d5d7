"""Each use case once. Front ends only parse their input, call one of these, and present what it returns.

Most take a `Store` first, and all raise a `TickoverError` that names the cause and the fix. The modules are
split by what they must import, so that a quick command loads neither the definitions nor the workers.
"""

from tickover.operations.connection import connect
from tickover_store.redis.store import Store

__all__ = ["Store", "connect"]
