"""Values as text: for the store, and for a model or a person to read."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

_AROUND_QUIET = " \t\r\n.*_`\"'"


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_quiet(reply: str) -> bool:
    """Whether a reply says nothing: it is empty, or only the word QUIET in any case and with any emphasis."""
    return reply.strip(_AROUND_QUIET).upper() in ("", "QUIET")


def size(text: str) -> int:
    """In UTF-8 bytes."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def wellformed(text: str) -> str:
    """Text that UTF-8 can carry. JSON and file names can both hold halves of surrogate pairs."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def encode(value: object) -> str:
    """JSON that Redis and Lua accept, even if the text held half of a surrogate pair."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def describe_faults(faults: Iterable[Mapping[str, Any]], depth: int | None = None) -> str:
    """pydantic's validation errors as "place: reason; ...", each place cut to `depth` keys."""
    return "; ".join(f"{'.'.join(map(str, fault['loc'][:depth]))}: {fault['msg']}" for fault in faults)
