"""Work that the fork server does once, so that no task pays for it on its first call."""

from tickover_workers import web
from tickover_workers.sandbox import orders
from tickover_workers.toolsmith import sandboxed
from tickover_workers.toolsmith.snapshot import PythonTool, TextTool


def warm() -> None:
    for module in (*orders.WARDEN, *sandboxed.RUNTIME):
        orders.compiled(module)
    for model in (PythonTool, TextTool):
        model.model_rebuild()
    web.client(0).close()
