"""Starting a job in a process of its own, and reading its result."""

from collections.abc import Callable, Hashable, Iterable, Mapping

from tickover_workers.process.connection import Serve
from tickover_workers.process.exits import ProcessExit, Returned, StopSignal
from tickover_workers.process.forkserver import ForkServer
from tickover_workers.protocol.base import Answer, Job, parse_answer


def run_job(
    server: ForkServer,
    job: Job[Answer],
    *,
    build_job: Callable[[], Job[Answer]] | None = None,
    serve: Serve | None = None,
    env: Mapping[str, str] | None = None,
    secrets: Iterable[str] = (),
    timeout: float | None = None,
    memory_limit: int | None = None,
    stop: StopSignal | None = None,
    reuse: Hashable = None,
) -> ProcessExit[Answer]:
    """`build_job` gives the job with its slow parts filled in, and is called while the process is forked.

    The other options are those of `ForkServer.run`.
    """
    exited = server.run(
        job.entry,
        build_job or job,
        serve=serve,
        env=env,
        secrets=secrets,
        timeout=timeout,
        memory_limit=memory_limit,
        stop=stop,
        reuse=reuse,
    )
    return Returned(parse_answer(job, exited.value)) if isinstance(exited, Returned) else exited
