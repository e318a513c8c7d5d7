"""A reply's tokens, sent to watchers a few times a second while it is being written."""

import os
import threading
from typing import Self

from tickover_store.model.text import wellformed
from tickover_workers.common.masks import Mask
from tickover_workers.llm.answers import TextKind
from tickover_workers.protocol.agent import WriteDelta
from tickover_workers.protocol.base import WorkerApi

INTERVAL = 0.1


class DeltaWriter:
    """One model call's stream. A reply that is complete within one interval costs the store nothing."""

    def __init__(self, worker: WorkerApi, mask: Mask) -> None:
        self._worker = worker
        self._mask = mask
        self._stream = os.urandom(6).hex()
        self._unsent: dict[TextKind, str] = {"content": "", "reasoning": ""}
        self._timer: threading.Timer | None = None
        self._begun = False
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        self.close(complete=kind is None)

    def close(self, *, complete: bool = True) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            unsent, self._unsent = self._unsent, {"content": "", "reasoning": ""}
            if self._begun and complete:
                self._send(self._mask(unsent["content"]), self._mask(unsent["reasoning"]))

    def add(self, part: TextKind, text: str) -> None:
        with self._lock:
            self._unsent[part] += text
            if self._timer is None:
                self._timer = threading.Timer(INTERVAL, self._flush)
                self._timer.daemon = True
                self._timer.start()

    def _flush(self) -> None:
        with self._lock:
            self._timer = None
            text, self._unsent["content"] = self._mask.split(self._unsent["content"])
            reasoning, self._unsent["reasoning"] = self._mask.split(self._unsent["reasoning"])
            self._send(text, reasoning)

    def _send(self, text: str, reasoning: str) -> None:
        if text or reasoning:
            self._begun = True
            self._worker.tell(WriteDelta(self._stream, wellformed(text), wellformed(reasoning)))
