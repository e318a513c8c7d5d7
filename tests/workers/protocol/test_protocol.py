import pkgutil
from importlib import import_module

import pytest

from tickover_store.model.errors import Refused
from tickover_workers import protocol
from tickover_workers.node.handlers.task import TASK
from tickover_workers.node.tool_commands import BY_HAND
from tickover_workers.process.modules import resolve
from tickover_workers.protocol.base import Job, WorkerRequest, answer_adapter
from tickover_workers.protocol.commands import WarnOperator

for module in pkgutil.iter_modules(protocol.__path__, f"{protocol.__name__}."):
    import_module(module.name)


@pytest.mark.parametrize("job", Job.__subclasses__())
def test_each_job_has_an_entry_in_the_task_process_and_a_typed_result(job):
    assert job.entry.startswith("tickover_workers.child.")
    assert callable(resolve(job.entry))
    assert answer_adapter(job).core_schema


@pytest.mark.parametrize("kind", WorkerRequest.__subclasses__())
def test_each_request_has_a_handler_and_a_typed_reply(kind):
    assert kind in (BY_HAND if kind is WarnOperator else TASK)
    assert answer_adapter(kind).core_schema


def test_a_request_with_wrong_fields_reaches_no_handler():
    with pytest.raises(ValueError, match="key"):
        TASK.serving(None)("Forget", {"key": ["not", "text"]})


def test_a_command_is_refused_what_only_a_task_may_ask():
    with pytest.raises(Refused, match="only within a task"):
        BY_HAND.serving(None)("Forget", {"key": "plan"})
