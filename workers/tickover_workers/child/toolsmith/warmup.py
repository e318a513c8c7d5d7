"""Work that the fork server does once, so that no task pays for it on its first call."""

from tickover_workers.child.toolsmith import sandboxed
from tickover_workers.child.toolsmith.snapshot import PythonTool, TextTool
from tickover_workers.common import web
from tickover_workers.process.sandbox import preparing


def warm() -> None:
    for module in (*preparing.MONITOR, *sandboxed.RUNTIME):
        preparing.compiled(module)
    for model in (PythonTool, TextTool):
        model.model_rebuild()
    web.client(0).close()
