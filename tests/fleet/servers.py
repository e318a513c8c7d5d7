"""Redis in the set-ups that operators have: with settings of its own, behind Sentinel, or over TLS."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self, TypeVar

import redis

from tickover.testing import Process, wait_until
from tickover_store.model.errors import StoreUnavailable
from tickover_store.redis.connection import connect
from tickover_store.redis.embedded import find_server
from tickover_store.redis.embedded.holding import lasting_port

T = TypeVar("T")
PASSWORD = "s3cret/@"
LOGIN = ":s3cret%2F%40@"


def until(condition: Callable[[], T], timeout: float = 90) -> T:
    """The condition's first true value. A store that is away counts as not yet."""

    def attempt() -> T | None:
        with contextlib.suppress(redis.ConnectionError, redis.TimeoutError, StoreUnavailable):
            return condition()

    return wait_until(attempt, str(condition), timeout=timeout)


class Server(Process):
    def __init__(self, folder: Path, *config: str, sentinel: bool = False) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.port = lasting_port()
        self.url = f"redis://{LOGIN}127.0.0.1:{self.port}/0"
        self.redis = connect(self.url)
        lines = ["bind 127.0.0.1", f"port {self.port}", f"requirepass {PASSWORD}", *config]
        if not sentinel:
            lines = ["appendonly yes", 'save ""', f"masterauth {PASSWORD}", *lines]
        (folder / "conf").write_text("\n".join(lines) + "\n")
        command = [str(find_server()), "conf", *(["--sentinel"] if sentinel else [])]
        super().__init__(
            "redis",
            command,
            folder=folder,
            env={},
            log_file=folder / "log",
            ready=lambda _: until(self.redis.ping),
        )

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


@contextlib.contextmanager
def replicated(folder: Path) -> Iterator[tuple[str, Server, Server]]:
    """A URL that names a dead sentinel and a live one, then the primary and the replica."""
    with (
        Server(folder / "primary", "repl-diskless-sync-delay 0") as primary,
        Server(folder / "replica", f"replicaof 127.0.0.1 {primary.port}") as replica,
    ):
        until(lambda: replica.redis.info("replication")["master_link_status"] == "up")
        watch = (
            f"sentinel monitor main 127.0.0.1 {primary.port} 1",
            f"sentinel auth-pass main {PASSWORD}",
            "sentinel down-after-milliseconds main 2000",
            "sentinel failover-timeout main 5000",
        )
        with Server(folder / "sentinel", *watch, sentinel=True) as sentinel:
            until(
                lambda: any(r["master-link-status"] == "ok" for r in sentinel.redis.sentinel_slaves("main"))
            )
            hosts = f"127.0.0.1:{lasting_port()},127.0.0.1:{sentinel.port}"
            yield f"redis+sentinel://{LOGIN}{hosts}/main/2?sentinel_password={LOGIN[1:-1]}", primary, replica


def self_signed(folder: Path) -> tuple[Path, Path]:
    """A certificate for 127.0.0.1, and its key."""
    folder.mkdir(parents=True, exist_ok=True)
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    )
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    return certificate, key


@contextlib.contextmanager
def encrypted(folder: Path) -> Iterator[str]:
    """The URL of a server that speaks TLS and demands a client certificate."""
    (certificate, key), port = self_signed(folder), lasting_port()
    files = (f"tls-cert-file {certificate}", f"tls-key-file {key}", f"tls-ca-cert-file {certificate}")
    with Server(folder, f"tls-port {port}", *files):
        query = f"ssl_ca_certs={certificate}&ssl_certfile={certificate}&ssl_keyfile={key}"
        yield f"rediss://{LOGIN}127.0.0.1:{port}/0?{query}"
