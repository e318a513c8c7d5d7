"""What a process prints, as bounded and harmless lines in the worker's log."""

import re
from collections.abc import Iterable

import structlog

from tickover_workers.common.masks import forms
from tickover_workers.process import wire

_LINE_CHARACTERS = 2000
_LINES = 1000
_SHORTEST_SECRET = 4


class OutputLog:
    """Takes a process's output in pieces, and logs it line by line without its secrets."""

    def __init__(self, event: str, secrets: Iterable[str] = ()) -> None:
        self._event = event
        self._secrets = secrets
        self._lines = wire.LineSplitter()
        self._count = 0
        self._overlong = False

    def feed(self, data: bytes) -> None:
        if self._count > _LINES:
            return
        lines = self._lines.feed(data)
        if self._overlong and lines:
            self._overlong = False
            del lines[0]
        for line in lines:
            self._log(line)
        if len(self._lines.rest) > 1 << 16:
            self.flush()
            self._overlong = True

    def flush(self) -> None:
        if self._lines.rest and not self._overlong:
            self._log(bytes(self._lines.rest))
        self._lines.rest.clear()

    def mask(self, text: str) -> str:
        # Line by line, because that is how a key of several lines reaches the log.
        parts = {part for secret in self._secrets for form in forms(secret) for part in form.splitlines()}
        for part in sorted(parts, key=len, reverse=True):
            if len(part) >= _SHORTEST_SECRET:
                text = text.replace(part, "***")
        return text

    def _log(self, line: bytes) -> None:
        self._count += 1
        if self._count <= _LINES:
            text = self.mask(line.decode(errors="replace").rstrip())[:_LINE_CHARACTERS]
            text = re.sub(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", lambda found: f"\\x{ord(found[0]):02x}", text)
            structlog.get_logger().info(self._event, text=text)
        elif self._count == _LINES + 1:
            structlog.get_logger().warning(self._event, text=f"(what follows line {_LINES} is dropped)")
