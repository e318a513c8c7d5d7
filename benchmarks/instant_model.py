"""A model that costs almost nothing, so that a benchmark measures its client.

It runs in its own process, streams as providers do, and notes when each request arrived. It says "OK" at
once, unless the task holds a `Script`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple, Self

import certifi

from benchmarks.model_replies import Turn


class Arrival(NamedTuple):
    time: float
    """By `time.time()`."""
    mark: str | None
    """The last word in the request that starts with "mark-"."""


class Script(NamedTuple):
    """Turns of paced chunks. All but the last call the tool `remember`."""

    turns: int
    chunks: int

    @property
    def text(self) -> str:
        """What a task says to get these turns."""
        return f"Take {self.turns} turns of {self.chunks} chunks."

    @property
    def answer(self) -> str:
        return "".join(Turn(self.turns, self.chunks, calls_tool=False).words)


class InstantModel:
    def __init__(self, *, tls: bool = False) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="tickover-bench-")
        self.env: dict[str, str] = {}
        """What a client's environment needs, to trust this model."""
        self._process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.model_server", *([self._certify()] if tls else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[1],
            text=True,
        )
        assert self._process.stdout
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{int(self._process.stdout.readline())}"
        self.url = f"{self.root}/v1"
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._process.communicate()
        self._folder.cleanup()

    def count(self) -> int:
        """How many requests have arrived."""
        return int(self._ask("count"))

    def connections(self) -> int:
        """How many have been opened."""
        return int(self._ask("connections"))

    def arrivals(self) -> list[Arrival]:
        return [Arrival(*row) for row in self._ask("arrivals")]

    def hold(self) -> None:
        """Leave requests unanswered until `release`."""
        self._ask("hold")

    def release(self) -> None:
        self._ask("release")

    def _ask(self, command: str) -> Any:
        assert self._process.stdout
        print(command, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def _certify(self) -> Path:
        """The server's key and certificate. Clients get the public roots too, which take time to load."""
        import trustme  # noqa: PLC0415 (it is in benchmarks/requirements.txt, which only TLS needs)

        authority = trustme.CA()
        trusted, own = (Path(self._folder.name, name) for name in ("trusted.pem", "server.pem"))
        trusted.write_bytes(Path(certifi.where()).read_bytes() + authority.cert_pem.bytes())
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
        self.env["SSL_CERT_FILE"] = str(trusted)
        return own
