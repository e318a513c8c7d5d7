"""One look of each kind."""

import glob
import json
import os
import select
import stat
import subprocess
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import httpx
from pydantic_core import to_jsonable_python
from selectolax.lexbor import LexborHTMLParser

from tickover_store.model.errors import LimitExceeded
from tickover_workers.child.probes.meaning import READ_BYTES, Source, observe
from tickover_workers.child.probes.tail import new_lines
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
    digest,
    failed_observation,
)

MOST_FILES = 10_000
# Other compressions can unpack one chunk into gigabytes.
_HEADERS = {"user-agent": "tickover-probe", "accept-encoding": "gzip, deflate"}


@job_entry(ProbeJob)
def look(job: ProbeJob, worker: WorkerApi) -> Observation:
    looks = {"http": _http, "files": _files, "command": _command, "call": _call, "tail": new_lines}
    return looks[job.kind](job, Mask({name: os.environ[name] for name in job.secrets}))


def warm() -> None:
    """Build once, in the fork server, what every look would otherwise build first."""
    web.client(1).close()
    observe(ProbeJob(kind="call", target="", timeout=1), Source("<html>"), Mask()).model_dump_json()


def _http(job: ProbeJob, mask: Mask) -> Observation:
    headers = dict(_HEADERS)
    if job.token_env:
        token = os.environ.get(job.token_env, "").strip()
        if not (token and token.isascii() and token.isprintable()):
            fault = "is not one line of ASCII" if token else "is not set"
            fix = "Put the token in .env, and restart the worker."
            return failed_observation(FAILED, f"{job.token_env} {fault}, and `token_env` names it. {fix}")
        headers["authorization"] = f"Bearer {token}"
    client, body = web.client(job.timeout), bytearray()
    try:
        with client, client.stream("GET", job.target, headers=headers, follow_redirects=True) as response:
            for chunk in response.iter_bytes():
                body += chunk[: READ_BYTES + 1 - len(body)]
                if len(body) > READ_BYTES:
                    break
    except httpx.HTTPError as error:
        return failed_observation(UNREACHABLE, mask(str(error)) or type(error).__name__)
    media_type = response.headers.get("content-type", "").partition(";")[0].lower()
    if "html" in (media_type or "html") and not response.charset_encoding:  # the page may name it itself
        text = LexborHTMLParser(bytes(body), encoding=True).raw_html.decode(errors="replace")
    else:
        text = body.decode(response.encoding or "utf-8", "replace")
    status = f"HTTP {response.status_code}"
    return observe(job, Source(text, status, not response.is_error, media_type, len(body) > READ_BYTES), mask)


def _files(job: ProbeJob, mask: Mask) -> Observation:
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
    fingerprint = digest(listing)
    return Observation(fingerprint=fingerprint, files=None if fingerprint == job.told else listing)


def _command(job: ProbeJob, mask: Mask) -> Observation:
    """Standard error counts only when the command fails: otherwise it is progress and warnings."""
    status, output, errors = _run(job.target)
    complaint = mask(errors.decode(errors="replace")).strip()[-SHOWN_CHARACTERS:] if status else ""
    if status in (126, 127):
        return failed_observation(FAILED, complaint or "The shell could not run the command.")
    text = output.decode(errors="replace")
    seen = observe(
        job, Source(text, f"exit status {status}", status == 0, cut=len(output) > READ_BYTES), mask
    )
    return seen.model_copy(update={"text": f"{seen.text}\n{complaint}".strip()})


def _run(command: str) -> tuple[int, bytearray, bytearray]:
    """Unlike `communicate`, this keeps only so much, and waits for nothing that is left running."""
    process = subprocess.Popen(command, shell=True, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    assert process.stdout
    assert process.stderr
    kept = {process.stdout.fileno(): bytearray(), process.stderr.fileno(): bytearray()}
    unfinished = list(kept)
    while unfinished:
        ended = process.poll() is not None
        ready = select.select(unfinished, [], [], 0 if ended else 0.05)[0]
        if ended and not ready:
            break
        for pipe in ready:
            if not (data := os.read(pipe, 1 << 16)):
                unfinished.remove(pipe)
            kept[pipe] += data[: READ_BYTES + 1 - len(kept[pipe])]
    output, errors = kept.values()
    return process.wait(), output, errors


def _call(job: ProbeJob, mask: Mask) -> Observation:
    value = awaited(resolve(job.target)())
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if not isinstance(value, str):
        value = json.dumps(to_jsonable_python(value, fallback=str), sort_keys=True, ensure_ascii=False)
    data = value.encode(errors="replace")
    return observe(job, Source(data[:READ_BYTES].decode(errors="ignore"), cut=len(data) > READ_BYTES), mask)
