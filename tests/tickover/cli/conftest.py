"""Commands run inside the test's process, against a real Redis."""

import io
import json
import os
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

import pytest

from tickover.cli import main

MODEL = '\n[models.default]\nbase_url = "http://127.0.0.1:1/v1"\nname = "never-called"\n'


class Ran(NamedTuple):
    status: int
    out: str
    err: str


class Commands:
    def __init__(self, folder, capsys):
        self.file = folder / "tickover.toml"
        self._capsys = capsys

    def __call__(self, *arguments, stdin=b"", status=0):
        with (
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
            mock.patch.dict(os.environ),
            pytest.raises(SystemExit) as ended,
        ):
            main([str(argument) for argument in arguments])
        ran = Ran(ended.value.code, *self._capsys.readouterr())
        assert ran.status == status, ran
        return ran

    def apart(self, *arguments, status=0):
        """In a process of its own, for a command that sets up logging."""
        done = subprocess.run([sys.executable, "-m", "tickover", *arguments], capture_output=True, text=True)
        assert done.returncode == status, done
        return Ran(done.returncode, done.stdout, done.stderr)

    def rows(self, *arguments, **options):
        return [json.loads(line) for line in self(*arguments, "--json", **options).out.splitlines()]

    def one(self, *arguments, **options):
        [row] = self.rows(*arguments, **options)
        return row

    def write(self, text):
        self.file.write_text(text if "[models." in text else text + MODEL)

    def apply(self, text):
        self.write(text)
        return self.one("apply")


@pytest.fixture
def commands(store, tmp_path, monkeypatch, capsys):
    """An empty folder and an empty namespace, where no role runs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TICKOVER_REDIS_URL", store.url)
    monkeypatch.setenv("TICKOVER_NAMESPACE", store.namespace)
    for name in ("TICKOVER_MODEL", "TICKOVER_MODEL_URL", "TICKOVER_MODEL_KEY"):
        monkeypatch.delenv(name, raising=False)
    return Commands(tmp_path, capsys)
