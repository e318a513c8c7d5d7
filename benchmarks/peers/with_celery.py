"""Plain Celery: a prefork worker with late acknowledgement, on a Redis as durable as Tickover's.

It has no durable steps, so the whole agent loop is one task.
"""

from typing import Any

from celery import Celery, signals

from benchmarks.peers import work
from benchmarks.peers.contender import CONCURRENCY, Contender
from tickover.testing import wait_until
from tickover_store.redis import embedded


class PlainCelery(Contender):
    name = "Celery prefork"

    def start(self) -> None:
        data = self.folder / "data"
        url = embedded.hold(data)
        self.cleanup.callback(embedded.release, data)
        self._app = Celery(broker=url, backend=url, set_as_current=False)
        self.cleanup.callback(self._app.close)
        self.roles["Redis"] = int(self._app.backend.client.info("server")["process_id"])
        self.spawn_worker(__name__, url)

    def submit(self, text: str, agent: str = work.BRIEF) -> Any:
        return self._app.send_task("job", (agent, text), ignore_result=True).id  # the worker stores it anyway

    def result(self, handle: Any) -> object:
        return wait_until(lambda: self._app.backend.get_result(handle), "a result")

    def finished(self, handles: list[Any]) -> bool:
        return all(
            self._app.backend.get_state(handle) == "SUCCESS" for handle in handles[-CONCURRENCY:][::-1]
        )


def _work() -> None:
    app = Celery(broker=work.address(), backend=work.address())
    app.conf.task_acks_late = True
    app.conf.beat_schedule = {f"idle-{n}": {"task": "look", "schedule": 60} for n in work.schedules()}

    @app.task(name="job", bind=True)
    def job(task: Any, agent: str, text: str) -> None:
        task.backend.mark_as_done(task.request.id, work.run_agent(agent, text))

    @app.task(name="look", ignore_result=True)
    def look() -> None:
        pass

    signals.worker_ready.connect(lambda **_: work.ready(), weak=False)
    beat = ["--beat", "--schedule", str(work.folder() / "beat")] if work.schedules() else []
    app.worker_main(
        ["worker", "--concurrency", str(CONCURRENCY), "--without-mingle", "--without-gossip", *beat]
    )


if __name__ == "__main__":
    _work()
