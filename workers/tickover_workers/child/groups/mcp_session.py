"""One connection to an MCP server, over stdio or HTTP, offered to threads that are not async."""

import json
import os
import re
import tempfile
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import anyio
import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from tickover_schedules.definitions.endpoints import McpServer
from tickover_schedules.definitions.fields import suggest
from tickover_store.model.errors import Invalid
from tickover_workers.child.groups.mcp_results import text_of
from tickover_workers.child.tools.tool import Call, Tool, ToolError
from tickover_workers.common import web
from tickover_workers.common.masks import Mask

_NAME_LENGTH = 64
_PAGES = 100
_EVENT_BYTES = 32 << 20
_KEY = "tickover/key"
_LAST_WORDS = 1000
_MACHINE_SETTINGS = re.compile(
    r"LANG|LC_\w+|TZ|TMPDIR|SSL_CERT_(FILE|DIR)|(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE
)


class McpSession:
    """One server's connection, run on an event loop in a thread of its own."""

    def __init__(self, name: str, server: McpServer, folder: Path | str, secrets: Mapping[str, str]) -> None:
        self._name = name
        self._server = server
        self._folder = folder
        self._secrets = secrets
        self._exits = ExitStack()
        self._connecting = threading.Lock()
        self._client: Client | None = None
        self._turned_away: set[str] = set()
        """The keys of calls that did not run, because the server no longer knew their session."""

    def open(self) -> list[Tool]:
        """Start or reach the server and list its tools."""
        self._token = self._granted(self._server.token_env) if self._server.token_env else None
        names = self._secrets if self._server.env is None else self._server.env
        self._env = {name: value for name, value in os.environ.items() if _MACHINE_SETTINGS.fullmatch(name)}
        self._env |= {name: self._granted(name) for name in names}
        # A file, not a pipe: a chatty server never blocks on it, and a dead one leaves its reason there.
        self._stderr = self._exits.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self._portal = self._exits.enter_context(start_blocking_portal())
        self._connected()
        wanted = self._server.tools or ("*",)
        return [self._offer(tool) for tool in self._listed if any(_matches(tool, each) for each in wanted)]

    def unmatched(self) -> list[str]:
        """What to say of each entry of the server's `tools` that picks nothing."""
        names = [tool.name for tool in self._listed]
        return [
            f"mcp.{self._name}.tools: {pattern!r} matches none of its tools. {suggest(pattern, names)}"
            for pattern in self._server.tools or ()
            if not any(_matches(tool, pattern) for tool in self._listed)
        ]

    def close(self) -> None:
        with suppress(Exception):  # A server that has already gone cannot be bid goodbye.
            self._exits.close()

    def _granted(self, variable: str) -> str:
        if variable not in self._secrets:
            raise Invalid(
                f"[mcp.{self._name}] needs {variable}. "
                "List it in the agent's `env`, and set it where the worker runs."
            )
        return self._secrets[variable]

    def _connected(self) -> Client:
        """The connection, or a new one if it was lost. An old one is left open for the calls still on it."""
        with self._connecting:
            if self._client is None:
                try:
                    connecting = self._portal.wrap_async_context_manager(
                        self._connect(self._env, self._token)
                    )
                    self._client, self._listed = self._exits.enter_context(connecting)
                except Exception as error:
                    raise ToolError(
                        f"The MCP server {self._name!r} could not be used: {self._explain(error)} "
                        f"Check [mcp.{self._name}]."
                    ) from None
            return self._client

    def _forget(self, client: Client) -> None:
        with self._connecting:
            if self._client is client:
                self._client = None

    @asynccontextmanager
    async def _connect(
        self, env: dict[str, str], token: str | None
    ) -> AsyncIterator[tuple[Client, list[types.Tool]]]:
        server = self._server
        with anyio.fail_after(server.timeout) as starting:
            async with AsyncExitStack() as exits:
                if server.command:
                    program, *arguments = server.command
                    process = StdioServerParameters(
                        command=program,
                        args=arguments,
                        env=env,
                        cwd=self._folder,
                        encoding_error_handler="replace",
                    )
                    transport = stdio_client(process, self._stderr)
                else:
                    headers = dict(server.headers) | ({"Authorization": f"Bearer {token}"} if token else {})
                    proxied = ("all://", "http://", "https://")
                    http = httpx2.AsyncClient(
                        headers=headers,
                        timeout=None,
                        mounts=dict.fromkeys(proxied) if web.is_loopback(str(server.url)) else None,
                        event_hooks={"response": [_refusal, self._note_lost_session]},
                    )
                    transport = streamable_http_client(
                        str(server.url),
                        http_client=await exits.enter_async_context(http),
                        max_sse_event_size=_EVENT_BYTES,
                    )
                client = await exits.enter_async_context(Client(transport, cache=None))
                listed = await _list_tools(client)
                starting.deadline = float("inf")
                yield client, listed
                starting.deadline = anyio.current_time() + 5

    def _offer(self, tool: types.Tool) -> Tool:
        hints = tool.annotations or types.ToolAnnotations()
        return Tool(
            name=_offered_name(tool),
            description=tool.description or tool.title or "",
            parameters=tool.input_schema,
            run=partial(self._call, tool.name),
            idempotent=bool(hints.read_only_hint or hints.idempotent_hint),
            aliases=(tool.name,),
        )

    async def _note_lost_session(self, response: httpx2.Response) -> None:
        """The specification asks for 404, and many servers answer 400."""
        request = response.request
        if (
            response.status_code in (400, 404)
            and request.method == "POST"
            and "mcp-session-id" in request.headers
        ):
            with suppress(KeyError):
                self._turned_away.add(json.loads(await request.aread())["params"]["_meta"][_KEY])

    def _call(self, name: str, call: Call, *, again: bool = False) -> str:
        client = self._connected()

        async def ask() -> types.CallToolResult:
            with anyio.fail_after(self._server.timeout):
                return await client.call_tool(name, call.arguments, meta={_KEY: call.key})  # type: ignore[arg-type]

        try:
            result = self._portal.call(ask)
        except Exception as error:
            turned_away = call.key in self._turned_away
            self._turned_away.discard(call.key)
            if turned_away or _is_closed(error):
                self._forget(client)
            if turned_away and not again:
                return self._call(name, call, again=True)
            what = "refused the call" if turned_away else "gave no result, so the call's outcome is unknown"
            raise ToolError(f"The MCP server {self._name!r} {what}: {self._explain(error)}") from None
        text = text_of(result)
        if result.is_error:
            raise ToolError(text or "The tool failed and gave no reason.")
        return text

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            cause = f"no answer within its `timeout` of {self._server.timeout:g} s"
        else:
            cause = str(error).rstrip(".") or type(error).__name__
        descriptor = self._stderr.fileno()
        size = os.fstat(descriptor).st_size
        written = os.pread(descriptor, 1 << 16, max(0, size - (1 << 16))).decode(errors="replace")
        # Masked before it is cut, or the cut could leave half of a secret that no later mask would know.
        words = Mask(self._secrets)(written).strip()[-_LAST_WORDS:]
        return f"{cause}." + (f" It last wrote: {words}\n" if words else "")


async def _refusal(response: httpx2.Response) -> None:
    """The SDK reports a refused token as a nameless server error."""
    if response.status_code in (401, 403) and response.request.method == "POST":
        raise PermissionError(f"it answered HTTP {response.status_code}, so `token_env` is missing or wrong")


async def _list_tools(client: Client) -> list[types.Tool]:
    listed: list[types.Tool] = []
    cursor = None
    for _ in range(_PAGES):
        page = await client.list_tools(cursor=cursor)
        listed += page.tools
        if not (cursor := page.next_cursor):
            return listed
    raise ValueError(f"its list of tools goes on past {_PAGES} pages")


def _offered_name(tool: types.Tool) -> str:
    """MCP allows dots and 128 characters in a name; chat endpoints do not."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)[:_NAME_LENGTH]


def _matches(tool: types.Tool, pattern: str) -> bool:
    return any(fnmatchcase(name, pattern.strip()) for name in (tool.name, _offered_name(tool)))


def _is_closed(error: Exception) -> bool:
    if isinstance(error, MCPError):
        return error.code == types.CONNECTION_CLOSED
    return isinstance(error, anyio.ClosedResourceError | anyio.BrokenResourceError)
