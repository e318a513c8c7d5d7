"""One look of each kind. This runs in a process of its own, which starts in the folder of tickover.toml."""

import glob
import hashlib
import json
import os
import re
import select
import stat
import subprocess
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import httpx
from pydantic_core import to_jsonable_python

from tickover_store.model.errors import LimitExceeded
from tickover_workers.common import web
from tickover_workers.common.awaiting import awaited
from tickover_workers.common.masks import Mask
from tickover_workers.process.modules import resolve
from tickover_workers.protocol.base import WorkerApi, job_entry
from tickover_workers.protocol.probes import (
    FAILED,
    SHOWN_CHARACTERS,
    UNREACHABLE,
    Observation,
    ProbeJob,
    failed_observation,
)

COMPARED_BYTES = 1 << 20
MOST_FILES = 10_000


@job_entry(ProbeJob)
def look(job: ProbeJob, worker: WorkerApi) -> Observation:
    return {"http": _http, "files": _files, "command": _command, "call": _call}[job.kind](job)


def warm() -> None:
    """Build once, in the fork server, what every look would otherwise build first."""
    web.client(1).close()
    _seen(ProbeJob(kind="call", target="", timeout=1), "", "").model_dump_json()


def _seen(job: ProbeJob, condition: str, text: str, well: bool = True) -> Observation:
    text = Mask({name: os.environ[name] for name in job.secrets})(text)
    if job.match:
        text = "\n".join(found[0] for found in re.finditer(job.match, text, re.MULTILINE))
    text = text.strip()
    shown = text if len(text) <= SHOWN_CHARACTERS else f"{text[:500]}[...]{text[500 - SHOWN_CHARACTERS :]}"
    return Observation(condition=condition, text=shown, fingerprint=_digest([condition, text]), well=well)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _http(job: ProbeJob) -> Observation:
    client, headers = web.client(job.timeout), {"user-agent": "tickover-probe"}
    body = b""
    try:
        with client, client.stream("GET", job.target, headers=headers, follow_redirects=True) as response:
            for chunk in response.iter_bytes():
                if len(body := body + chunk) >= COMPARED_BYTES:
                    break
    except httpx.HTTPError as error:
        return failed_observation(UNREACHABLE, str(error) or type(error).__name__)
    text = body[:COMPARED_BYTES].decode(response.encoding or "utf-8", "replace")
    return _seen(job, f"HTTP {response.status_code}", text, well=not response.is_error)


def _files(job: ProbeJob) -> Observation:
    listing = {}
    for path in glob.iglob(os.path.expanduser(job.target), recursive=True):  # noqa: PTH111, PTH207
        with suppress(OSError):  # it went away, or is a broken link
            if stat.S_ISREG((about := os.stat(path)).st_mode):  # noqa: PTH116
                name = os.fsencode(path).decode(errors="backslashreplace")
                listing[name] = f"{about.st_size} {about.st_mtime_ns}"
        if len(listing) > MOST_FILES:
            raise LimitExceeded(
                f"It matches more than the limit of {MOST_FILES:,} files. Narrow the pattern."
            )
    fingerprint = _digest(listing)
    return Observation(fingerprint=fingerprint, files=None if fingerprint == job.told else listing)


def _command(job: ProbeJob) -> Observation:
    """Standard error counts only when the command fails: otherwise it is progress and warnings."""
    status, text, errors = _run(job.target)
    complaint = errors if status else ""
    explained = _seen(job.model_copy(update={"match": None}), "", complaint).text
    if status in (126, 127):
        return failed_observation(FAILED, explained or "The shell could not run the command.")
    seen = _seen(job, f"exit status {status}", text, well=status == 0)
    return seen.model_copy(update={"text": f"{seen.text}\n{explained}".strip()})


def _run(command: str) -> tuple[int, str, str]:
    """Unlike `communicate`, this keeps only so much, and waits for nothing that is left running."""
    process = subprocess.Popen(command, shell=True, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    assert process.stdout
    assert process.stderr
    kept = {process.stdout.fileno(): b"", process.stderr.fileno(): b""}
    unfinished = list(kept)
    while unfinished:
        ended = process.poll() is not None
        ready = select.select(unfinished, [], [], 0 if ended else 0.05)[0]
        if ended and not ready:
            break
        for pipe in ready:
            if not (data := os.read(pipe, 1 << 16)):
                unfinished.remove(pipe)
            kept[pipe] += data[: COMPARED_BYTES - len(kept[pipe])]
    output, errors = (data.decode(errors="replace") for data in kept.values())
    return process.wait(), output, errors


def _call(job: ProbeJob) -> Observation:
    value = awaited(resolve(job.target)())
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if not isinstance(value, str):
        value = json.dumps(to_jsonable_python(value, fallback=str), sort_keys=True, ensure_ascii=False)
    return _seen(job, "", value.encode(errors="replace").decode())
