"""The tools of an MCP server, for the length of one attempt.

The SDK is slow to import, so it is imported only for agents that list a server.
"""

from collections.abc import Iterable
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tickover_store.common.extras import require
from tickover_store.model.errors import Refused
from tickover_workers.tools.tool import Tool, ToolError

if TYPE_CHECKING:
    from tickover_workers.tools.scope import Scope


def warm() -> None:
    """Import the SDK in the fork server, so that no attempt pays for it."""
    _load_sdk()
    import anyio

    anyio.run(anyio.sleep, 0)  # It imports its back end on first use.


def _load_sdk() -> None:
    require("mcp", "mcp")
    import_module("tickover_workers.tools.mcp_session")


def names(payload: dict[str, Any], host: object) -> list[str]:
    """Start or reach a server, only to learn what its tools are called. Runs in an isolated process."""
    _load_sdk()
    from tickover_schedules.definitions.endpoints import McpServer
    from tickover_workers.tools.mcp_session import Session

    server = McpServer.model_validate(payload["server"])
    with closing(Session(payload["name"], server, Path.cwd(), payload["secrets"])) as session:
        try:
            return [tool.name for tool in session.open()]
        except ToolError as error:
            raise Refused(str(error)) from None


def tools(scope: "Scope", server_name: str) -> Iterable[Tool]:
    _load_sdk()
    from tickover_workers.tools.mcp_session import Session

    session = Session(server_name, scope.definitions.mcp[server_name], scope.folder, scope.secrets)
    scope.on_exit(session.close)
    return session.open()
