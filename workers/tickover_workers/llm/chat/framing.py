"""The JSON objects in a response, whether it is an event stream, one document, or something between."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from pydantic_core import from_json

from tickover_store.model.limits import FILE_BYTES

_DECODER = json.JSONDecoder(strict=False)
_PREFIX = re.compile(r"\s*(?:data:\s*)*")
_BOM = b"\xef\xbb\xbf"


class TooLong(Exception):
    """The response is past the size of anything that we parse."""


def objects(chunks: Iterable[bytes]) -> Iterator[dict[str, Any] | None]:
    """Each object as soon as it is whole, and None for each `[DONE]`. Everything else is skipped."""
    for piece in _pieces(iter(chunks)):
        if piece.startswith(b"data: {"):  # nearly every line is one well-formed object
            try:
                whole = from_json(piece[5:])
            except ValueError:
                pass
            else:
                yield whole
                continue
        text = piece.decode(errors="replace")
        at = 0
        while (prefix := _PREFIX.match(text, at)) and (at := prefix.end()) < len(text):
            if text.startswith("[DONE]", at):
                at += len("[DONE]")
                yield None
                continue
            try:
                found, at = _DECODER.raw_decode(text, at)
            except (ValueError, RecursionError):
                at = text.find("\ndata:", at) + 1 or len(text)
            else:
                if isinstance(found, dict):
                    yield found


def _pieces(chunks: Iterator[bytes]) -> Iterator[bytes | bytearray]:
    """Lines, or the whole body if it starts as a JSON document, which may span lines."""
    first = b""
    for chunk in chunks:
        first = (first + chunk).removeprefix(_BOM).lstrip()
        if not _BOM.startswith(first):
            break
    document = first.startswith(b"{")
    pending = bytearray()
    for chunk in chain([first], chunks):
        start, *rest = [chunk] if document else chunk.replace(b"\r", b"\n").split(b"\n")
        pending += start
        if len(pending) > FILE_BYTES:
            raise TooLong
        if rest:
            yield pending
            yield from filter(None, rest[:-1])
            pending = bytearray(rest[-1])
    yield pending
