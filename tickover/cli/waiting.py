"""What a command prints about a task that it has started, at once or while waiting for its end."""

import sys
import time

import typer

from tickover.operations import Store, streams, tasks
from tickover.terminal import output, wording
from tickover_store.model.errors import NotFound, StoreUnavailable, TickoverError
from tickover_store.model.event import Event
from tickover_store.model.task import FINISHED, Task, bare_output

_LOOK_SECONDS = 1.0


def report(store: Store, task: Task, wait: bool, as_json: bool, timeout: float | None = None) -> None:
    """Print the task or, with `wait`, its result. Then the exit status is 1 unless it is done."""
    if not wait:
        output.result(task, as_json, task.id, output.state(task.state))
        for hold in () if as_json else filter(None, [wording.held(task), tasks.missing_worker(store, task)]):
            output.remark(hold)
        return
    progress = _ProgressPrinter(store, task, live=sys.stdout.isatty() and not as_json)
    try:
        progress.follow(timeout)
    except KeyboardInterrupt:
        output.remark(f"\nTask {task.id} carries on. To stop it: tickover cancel {task.id}")
        raise
    task = tasks.get(store, task.id)
    if as_json:
        output.emit(task)
    elif task.state == "done":
        if (text := output.as_text(bare_output(task))).strip() != progress.written.strip():
            output.line(text)
        if progress.live:
            output.remark("  ".join(filter(None, [task.id, "done", wording.spent(task.usage)])))
    if task.state not in FINISHED:
        raise TickoverError(f"Task {task.id} is still {task.state}. Look later with: tickover show {task.id}")
    if task.state != "done":
        ending = "failed" if task.state == "failed" else "was cancelled"
        output.error(f"Task {task.id} {ending}. {task.error.message if task.error else ''}".rstrip())
        if task.kind != "tick" and not as_json:
            output.remark(f"To go on from where it stopped: tickover requeue {task.id}")
        raise typer.Exit(1)


class _ProgressPrinter:
    """Says what holds the task up. When `live`, it also shows the reply and the steps as they come."""

    def __init__(self, store: Store, task: Task, *, live: bool) -> None:
        self.live = live
        self.written = ""
        """What has been shown of the latest reply."""
        self._store = store
        self._task = task
        self._stream: str | None = None
        self._mid_line = False
        self._said: dict[str, str | None] = {}
        self._looked = 0.0

    def follow(self, timeout: float | None) -> None:
        if self._task.state in FINISHED:
            return
        self._look()
        try:
            for event in streams.stream(self._store, self._task.id, timeout=timeout):
                if event is not None:
                    self._hear(event)
                elif time.monotonic() - self._looked > _LOOK_SECONDS:
                    self._look()
        except TimeoutError:
            return
        finally:
            self._end_line()

    def _look(self, task_id: str | None = None) -> None:
        self._looked = time.monotonic()
        try:
            task = tasks.get(self._store, task_id or self._task.id)
            if task_id is None or task.state == "queued":
                self._say_once("worker", tasks.missing_worker(self._store, task))
        except StoreUnavailable as error:
            self._say_once("store", f"{error} Still waiting.")
            return
        except NotFound:
            if task_id is None:
                raise
            return
        self._said.pop("store", None)
        if task.waiting_for != "children" and (hold := wording.held(task)):
            # The words count down, so what is compared is the hold itself.
            cause = f"{task.state} {task.due} {task.reason} {task.request}"
            if self._said.get(task.id) != cause:
                self._said[task.id] = cause
                self._remark(hold)

    def _say_once(self, topic: str, text: str | None) -> None:
        if text and self._said.get(topic) != text:
            self._remark(text)
        self._said[topic] = text

    def _hear(self, event: Event) -> None:
        own = event.task == self._task.id
        if event.type in ("task.waiting", "task.deferred", "task.submitted"):
            self._look(None if own else event.task)
        if event.type == "task.retried":
            self._remark(f"Trying again: {wording.happened(event)}")
        elif not self.live:
            return
        elif own and event.type == "model.delta":
            self._write(event.data["stream"], event.data["text"])
        elif own and event.type == "model.replied":
            self._complete(event.data["content"])
        elif event.type == "tool.called" or (event.type == "tool.returned" and not event.data["ok"]):
            self._remark(output.brief(f"> {wording.happened(event)}", 160))
        elif not own and event.type in ("task.done", "task.failed"):
            step = event.data.get("step") or event.agent
            self._remark(output.brief(f"{step} {event.data['state']}: {wording.happened(event)}", 160))

    def _write(self, stream: str | None, text: str) -> None:
        if stream != self._stream:
            self._end_line()
            self._stream, self.written = stream, ""
        if text:
            output.line(text, end="")
            self.written += text
            self._mid_line = not text.endswith("\n")

    def _complete(self, content: str) -> None:
        """The last pieces of a reply, or all of a quick one, come only with the reply itself."""
        begun = self._stream is not None and content.startswith(self.written)
        if begun:
            self._write(self._stream, content[len(self.written) :])
        elif self._stream is None or content.strip() != self.written.strip():
            self._write("whole", content)
        self._end_line()
        self._stream = None

    def _remark(self, text: str) -> None:
        self._end_line()
        output.remark(text)

    def _end_line(self) -> None:
        if self._mid_line:
            output.line()
            self._mid_line = False
