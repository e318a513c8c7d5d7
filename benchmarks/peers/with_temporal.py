"""Temporal: an activity for each model or tool call, on the development server with its data in a file."""

import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import activity, workflow
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleIntervalSpec,
    ScheduleSpec,
    WorkflowExecutionStatus,
)
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.peers import work
from benchmarks.peers.contender import CONCURRENCY, Contender, program, wait_for_port
from tickover_store.redis.embedded.holding import lasting_port


@activity.defn
def ask(agent: str, messages: list[work.Message]) -> work.Message:
    return work.ask(agent, messages)


@activity.defn
def use_tool(call: work.Message) -> work.Message:
    return work.use_tool(call)


@workflow.defn
class Job:
    @workflow.run
    async def run(self, agent: str, text: str) -> str:
        """`work.run_agent`, with its steps awaited."""
        step = partial(workflow.execute_activity, start_to_close_timeout=timedelta(minutes=10))
        messages: list[work.Message] = [{"role": "user", "content": text}]
        while (reply := await step(ask, args=[agent, messages]))["tool_calls"]:
            messages += [reply, *[await step(use_tool, call) for call in reply["tool_calls"]]]
        return str(reply["content"])


@workflow.defn
class Look:
    @workflow.run
    async def run(self) -> None:
        pass


class Temporal(Contender):
    name = "Temporal"

    def start(self) -> None:
        port = lasting_port()
        self.spawn(
            "server",
            *(
                program("temporal", "temporalio-cli"),
                "server",
                "start-dev",
                "--headless",
                "--ip",
                "127.0.0.1",
            ),
            *("--port", port, "--db-filename", self.folder / "temporal.sqlite"),
            env={"TEMPORAL_VERSION_CHECK_DISABLED": "1"},
        )
        wait_for_port(port)
        self.spawn_worker(__name__, f"127.0.0.1:{port}")
        self._run = self.cleanup.enter_context(asyncio.Runner()).run
        self._client = self._run(Client.connect(f"127.0.0.1:{port}"))

    def submit(self, text: str, agent: str = work.BRIEF) -> Any:
        return self._run(
            self._client.start_workflow(Job.run, args=[agent, text], id=uuid.uuid4().hex, task_queue="bench")
        )

    def result(self, handle: Any) -> object:
        return self._run(handle.result())

    def finished(self, handles: list[Any]) -> bool:
        latest = (self._run(handle.describe()) for handle in handles[-CONCURRENCY:][::-1])
        return all(each.status == WorkflowExecutionStatus.COMPLETED for each in latest)


async def _work() -> None:
    client = await Client.connect(work.address())
    worker = Worker(
        client,
        task_queue="bench",
        workflows=[Job, Look],
        activities=[ask, use_tool],
        activity_executor=ThreadPoolExecutor(CONCURRENCY),
        max_concurrent_activities=CONCURRENCY,
        workflow_runner=UnsandboxedWorkflowRunner(),  # the faster of its two
    )
    async with worker:
        every_minute = ScheduleSpec(intervals=[ScheduleIntervalSpec(every=timedelta(minutes=1))])
        for n in work.schedules():
            action = ScheduleActionStartWorkflow(Look.run, id=f"idle-{n}", task_queue="bench")
            await client.create_schedule(f"idle-{n}", Schedule(action=action, spec=every_minute))
        work.ready()
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_work())
