"""The two kinds of message, each of which names the type of its answer.

Both travel as JSON, and are validated on arrival: a task process runs code that the worker does not trust.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar, get_args

from pydantic import TypeAdapter

from tickover_workers.process.channel import Channel

Answer = TypeVar("Answer")
_ANSWER_ADAPTERS: dict[type, TypeAdapter[Any]] = {}


class Job(Generic[Answer]):
    """Work for a new process, mixed into a pydantic model: `class ProbeJob(Value, Job[Observation])`."""

    entry: ClassVar[str]
    """The function that does it, as "module:name", since the worker may not import it."""


class WorkerRequest(Generic[Answer]):
    """Something that only the worker can do, as a dataclass: `class Forget(WorkerRequest[bool])`."""


class WorkerApi:
    """A task process's only way to the store. Any of its threads may use it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def ask(self, request: WorkerRequest[Answer]) -> Answer:
        """The worker's reply. An expected error in the worker is raised here, with its class."""
        return parse_answer(request, self._channel.call(type(request).__name__, **vars(request)))

    def tell(self, request: WorkerRequest[None]) -> None:
        """Like `ask`, and in order with it, but with no wait for the reply."""
        self._channel.tell(type(request).__name__, **vars(request))

    def retire_process(self) -> None:
        """Have this process end with its job, rather than serve another."""
        self._channel.reusable = False


def job_entry(
    kind: type[Job[Answer]],
) -> Callable[[Callable[[Any, WorkerApi], Answer]], Callable[[object, Channel], Answer]]:
    """Make `function(job, worker)` the entry of a job, in the form that the fork server calls."""
    parser = TypeAdapter(kind)

    def decorate(function: Callable[[Any, WorkerApi], Answer]) -> Callable[[object, Channel], Answer]:
        return lambda payload, channel: function(parser.validate_python(payload), WorkerApi(channel))

    return decorate


def parse_answer(asked: Job[Answer] | WorkerRequest[Answer], value: object) -> Answer:
    answer: Answer = answer_adapter(type(asked)).validate_python(value)
    return answer


def answer_adapter(kind: Any) -> TypeAdapter[Any]:
    """What validates the answer to a job or a request, whose type it gave to its last base."""
    if kind not in _ANSWER_ADAPTERS:
        [answer] = get_args(kind.__orig_bases__[-1])
        _ANSWER_ADAPTERS[kind] = TypeAdapter(answer)
    return _ANSWER_ADAPTERS[kind]
