"""Long texts and lists, a piece at a time. No page is longer than 8,000 characters as JSON."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

PAGE_CHARS = 8000

Page = dict[str, Any]
Offset = Annotated[int, Field(ge=0)]
MaxChars = Annotated[int, Field(ge=1, le=4000)]
Count = Annotated[int, Field(ge=1, le=100)]


def size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False))


def of_text(name: str, path: str, text: str, offset: int, max_chars: int) -> Page:
    digest = hashlib.sha256(text.encode()).hexdigest()
    return _fitted(
        lambda count: {
            "name": name,
            "path": path,
            "content": text[offset : offset + count],
            "total_chars": len(text),
            "next_offset": offset + count if offset + count < len(text) else None,
            "content_id": digest,
        },
        max_chars,
    )


def of_items(field: str, total: str, items: Sequence[object], offset: int, limit: int, **more: str) -> Page:
    return _fitted(
        lambda count: {
            **more,
            field: items[offset : offset + count],
            total: len(items),
            "next_offset": offset + count if offset + count < len(items) else None,
        },
        limit,
    )


def cut(text: str, chars: int) -> str:
    """Its start, short enough to share a page even if every character needs an escape."""
    text = text[:chars]
    while size(text) > 5000:
        text = text[: len(text) * 3 // 4]
    return text


def _fitted(page: Callable[[int], Page], count: int) -> Page:
    while count > 1 and size(page(count)) > PAGE_CHARS:
        count = count * 3 // 4
    return page(count)
