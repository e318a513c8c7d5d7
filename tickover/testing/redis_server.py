"""A Redis that belongs to one test, which may therefore freeze or kill it."""

import os
import secrets
from contextlib import closing
from pathlib import Path

from tickover.testing.processes import Process
from tickover_store.model.errors import StoreUnavailable
from tickover_store.redis.embedded import find_server
from tickover_store.redis.embedded.holding import lasting_port
from tickover_store.redis.store import Store


class RedisServer(Process):
    """It keeps its address and its data across restarts. It survives a kill, though not a power cut."""

    def __init__(self, home: Path) -> None:
        self.data = home / "redis"
        self.data.mkdir()
        port = lasting_port()
        password = secrets.token_hex(16)
        self.url = f"redis://:{password}@127.0.0.1:{port}/0"
        settings = home / "redis.conf"
        settings.write_text(
            f"bind 127.0.0.1\nport {port}\nrequirepass {password}\n"
            'appendonly yes\nappendfsync no\nsave ""\nmaxmemory-policy noeviction\n'
            "hash-max-listpack-value 4096\nstream-node-max-bytes 32768\n"
        )
        super().__init__(
            "redis",
            [str(find_server()), str(settings)],
            folder=self.data,
            env=os.environ,
            log_file=home / "redis.log",
            ready=lambda _: self._answers(),
        )

    def _answers(self) -> bool:
        try:
            with closing(Store(self.url)) as store, store.reaching():
                return bool(store.redis.ping())
        except StoreUnavailable:
            return False
