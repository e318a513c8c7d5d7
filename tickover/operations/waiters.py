"""Any number of waits for tasks to finish, served by one thread that follows the log."""

import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress

from tickover.operations.events import RETRY_SECONDS
from tickover_store.log import events
from tickover_store.model.errors import NotFound, StoreUnavailable
from tickover_store.model.event import ENDINGS
from tickover_store.model.task import FINISHED, Task
from tickover_store.redis.store import Store
from tickover_store.tasks import records


class Waiters:
    """Futures for tasks that have yet to finish, and the thread that resolves them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._futures: dict[str, set[Future[Task]]] = {}
        self._thread: threading.Thread | None = None
        self._unsure = False
        """Whether a task may have finished at a place in the log that the thread has not seen."""

    @contextmanager
    def expecting(self, task_id: str) -> Iterator[Future[Task]]:
        """A future for the finished task. Call `look` next."""
        future: Future[Task] = Future()
        with self._lock:
            self._futures.setdefault(task_id, set()).add(future)
        try:
            yield future
        finally:
            with self._lock:
                self._futures[task_id].discard(future)
                if not self._futures[task_id]:
                    del self._futures[task_id]

    def look(self, task_id: str) -> None:
        """See whether the task has finished already, and follow the log if not."""
        try:
            if self._settle(task_id):
                return
        except StoreUnavailable:
            self._unsure = True
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._follow, name="tickover-wait", daemon=True)
                self._thread.start()

    def _follow(self) -> None:
        cursor = None
        while expected := self._expected():
            try:
                if cursor is None or self._unsure:
                    self._unsure = False
                    cursor = events.last_id(self._store)
                    self._settle_all(self._futures.copy())
                elif events.wait(self._store, cursor) and (batch := events.read(self._store, cursor)):
                    cursor = batch[-1].id
                    ended = {event.task for event in batch if event.type in ENDINGS}
                    self._settle_all(ended & self._futures.copy().keys())
            except StoreUnavailable:
                cursor = None
                time.sleep(RETRY_SECONDS)
            except Exception as error:  # Nobody sees this thread, so its waiters must hear of it.
                cursor = None
                for task_id in expected:
                    self._resolve(task_id, error)
                time.sleep(RETRY_SECONDS)

    def _expected(self) -> list[str]:
        with self._lock:
            if not self._futures:
                self._thread = None
            return list(self._futures)

    def _settle_all(self, task_ids: Iterable[str | None]) -> None:
        for task_id in filter(None, task_ids):
            self._settle(task_id)

    def _settle(self, task_id: str) -> bool:
        try:
            task = records.get(self._store, task_id)
        except NotFound as error:
            self._resolve(task_id, error)
            return True
        if task.state in FINISHED:
            self._resolve(task_id, task)
        return task.state in FINISHED

    def _resolve(self, task_id: str, ending: Task | Exception) -> None:
        with self._lock:
            futures = list(self._futures.get(task_id, ()))
        for future in futures:
            with suppress(InvalidStateError):
                if isinstance(ending, Task):
                    future.set_result(ending)
                else:
                    future.set_exception(ending)


def overdue(task_id: str, timeout: float | None) -> TimeoutError:
    return TimeoutError(f"Task {task_id} did not finish within {timeout:g} s. It carries on.")
