"""One look of each kind. This runs in a process of its own, whose working folder is the file's."""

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
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from tickover_store.model.errors import LimitExceeded
from tickover_store.model.task import Value
from tickover_workers import web
from tickover_workers.isolation import resolve
from tickover_workers.returns import finish
from tickover_workers.tools.masks import Mask

COMPARED_BYTES = 1 << 20
SHOWN_CHARACTERS = 1_500
MOST_FILES = 10_000
UNREACHABLE = "unreachable"
FAILED = "failed"


class Order(Value):
    kind: str
    target: str
    match: str | None = None
    timeout: float
    secrets: tuple[str, ...] = ()
    """The names of the variables whose values must not appear in what it sees."""
    told: str | None = None
    """The fingerprint that the agent last heard of. A listing that still has it is not sent back."""


class Look(Value):
    condition: str = ""
    """The coarse part of what was seen, such as an HTTP status."""
    text: str = ""
    fingerprint: str
    """Differs exactly when the observation does."""
    well: bool = True
    files: dict[str, str] | None = None


def trouble(condition: str, why: str) -> Look:
    """The wording of an error often varies from look to look, so it is not compared."""
    return Look(condition=condition, text=why[:SHOWN_CHARACTERS], fingerprint=condition, well=False)


def look(payload: JsonValue, host: object) -> Look:
    order = Order.model_validate(payload)
    return {"http": _http, "files": _files, "command": _command, "call": _call}[order.kind](order)


def warm() -> None:
    """Build once, in the fork server, what every look would otherwise build first."""
    web.client(1).close()
    _seen(Order(kind="call", target="", timeout=1), "", "").model_dump_json()


def _seen(order: Order, condition: str, text: str, well: bool = True) -> Look:
    text = Mask({name: os.environ[name] for name in order.secrets})(text)
    if order.match:
        text = "\n".join(found[0] for found in re.finditer(order.match, text, re.MULTILINE))
    text = text.strip()
    shown = text if len(text) <= SHOWN_CHARACTERS else f"{text[:500]}[...]{text[500 - SHOWN_CHARACTERS :]}"
    return Look(condition=condition, text=shown, fingerprint=_digest([condition, text]), well=well)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _http(order: Order) -> Look:
    client, headers = web.client(order.timeout), {"user-agent": "tickover-probe"}
    body = b""
    try:
        with client, client.stream("GET", order.target, headers=headers, follow_redirects=True) as response:
            for chunk in response.iter_bytes():
                if len(body := body + chunk) >= COMPARED_BYTES:
                    break
    except httpx.HTTPError as error:
        return trouble(UNREACHABLE, str(error) or type(error).__name__)
    text = body[:COMPARED_BYTES].decode(response.encoding or "utf-8", "replace")
    return _seen(order, f"HTTP {response.status_code}", text, well=not response.is_error)


def _files(order: Order) -> Look:
    listing = {}
    for path in glob.iglob(os.path.expanduser(order.target), recursive=True):  # noqa: PTH111, PTH207
        with suppress(OSError):  # it went away, or is a broken link
            if stat.S_ISREG((about := os.stat(path)).st_mode):  # noqa: PTH116
                name = os.fsencode(path).decode(errors="backslashreplace")
                listing[name] = f"{about.st_size} {about.st_mtime_ns}"
        if len(listing) > MOST_FILES:
            raise LimitExceeded(
                f"It matches more than the limit of {MOST_FILES:,} files. Narrow the pattern."
            )
    fingerprint = _digest(listing)
    return Look(fingerprint=fingerprint, files=None if fingerprint == order.told else listing)


def unchanged_since(listing: dict[str, str], ms: int) -> dict[str, str]:
    return {name: about for name, about in listing.items() if int(about.split()[1]) // 1_000_000 <= ms}


def _command(order: Order) -> Look:
    """Standard error counts only when the command fails: otherwise it is progress and warnings."""
    status, text, errors = _run(order.target)
    complaint = errors if status else ""
    explained = _seen(order.model_copy(update={"match": None}), "", complaint).text
    if status in (126, 127):
        return trouble(FAILED, explained or "The shell could not run the command.")
    seen = _seen(order, f"exit status {status}", text, well=status == 0)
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


def _call(order: Order) -> Look:
    value = finish(resolve(order.target)())
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if not isinstance(value, str):
        value = json.dumps(to_jsonable_python(value, fallback=str), sort_keys=True, ensure_ascii=False)
    return _seen(order, "", value.encode(errors="replace").decode())
