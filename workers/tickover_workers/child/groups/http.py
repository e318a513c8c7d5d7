"""The group `http`: requests to the hosts that the agent's `hosts` lists."""

import re
import time
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import httpx
from pydantic import JsonValue

from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.sandboxing import SandboxAccess
from tickover_workers.child.tools.tool import Tool, ToolError
from tickover_workers.common import web
from tickover_workers.common.masks import Mask
from tickover_workers.process.sandbox.limits import limits_of

_REDIRECTS = 10
# With a Host of its choosing, a request could reach another site behind a listed address.
_OURS = {"host", "content-length", "transfer-encoding", "connection", "upgrade"}


def tools(context: ToolContext) -> Iterable[Tool]:
    sandbox = SandboxAccess(context)
    hosts = context.agent.hosts

    def admit(url: httpx.URL) -> None:
        if url.scheme not in ("http", "https"):
            raise ToolError("The URL must start with http:// or https://.")
        port = url.port or (443 if url.scheme == "https" else 80)
        if not any(_matches(host, url, port) for host in hosts):
            raise ToolError(f"{url.netloc.decode()} is not among this agent's `hosts`: {_listed(hosts)}.")
        if port in sandbox.bounds.ports:
            raise ToolError(f"Port {port} is the store's, which no tool may reach.")

    def http_request(
        url: str,
        method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] = "GET",
        body: str | dict[str, Any] | list[Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> dict[str, JsonValue]:
        """Make an HTTP request.

        Args:
            body: Text is sent as it is; an object or a list is sent as JSON.
            headers: In a value, ${NAME} stands for a secret that you were granted.
        """
        allowed = limits_of(context.agent)
        own = {name: _filled(value, context.secrets) for name, value in (headers or {}).items()}
        if taken := _OURS.intersection(name.lower() for name in own):
            raise ToolError(f"The header {min(taken)} cannot be set.")
        content: dict[str, Any] = {"content": body} if isinstance(body, str) else {"json": body}
        deadline = time.monotonic() + allowed.time
        try:
            admit(httpx.URL(url))
            with web.client(allowed.time) as client:
                request = client.build_request(method, url, headers=own, **content)
                for _ in range(_REDIRECTS + 1):
                    response = client.send(request, stream=True)
                    if response.next_request is None:
                        return _result(response, allowed.output, deadline, context.toolbox.mask)
                    response.close()
                    request = _redirected(request, response.next_request, own)
                    _check_time(deadline)
                    try:
                        admit(request.url)
                    except ToolError as error:
                        raise ToolError(f"The server's redirect was not followed. {error}") from None
        except httpx.TimeoutException:
            raise ToolError(f"No whole answer came within the time limit of {allowed.time:g} s.") from None
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise ToolError(f"The request failed: {str(error) or type(error).__name__}") from None
        raise ToolError(f"The server redirected more than {_REDIRECTS} times.")

    description = f"Make an HTTP request, and return its status and body. Allowed hosts: {_listed(hosts)}."
    return [from_function(http_request, description=description)]


def _listed(hosts: Iterable[str]) -> str:
    return ", ".join(hosts) or "none"


def _matches(entry: str, url: httpx.URL, port: int) -> bool:
    """An entry is `host`, `host:port` or `*.domain`. It is compared as it goes on the wire."""
    name, colon, number = entry.rpartition(":")
    if not (colon and number.isdecimal() and (":" not in name or name.endswith("]"))):
        name, number = entry, str(port)
    try:
        wanted = httpx.URL(scheme="http", host=name.removeprefix("*.").strip("[]")).raw_host.rstrip(b".")
    except httpx.InvalidURL:
        return False
    host = url.raw_host.rstrip(b".")
    return int(number) == port and (host.endswith(b"." + wanted) if name.startswith("*.") else host == wanted)


def _filled(value: str, secrets: Mapping[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda found: secrets.get(found[1], found[0]), value)


def _redirected(before: httpx.Request, after: httpx.Request, own: Iterable[str]) -> httpx.Request:
    """The model's headers may hold a secret, so they stay with the site that it chose."""
    if (before.url.scheme, before.url.netloc) != (after.url.scheme, after.url.netloc):
        for name in own:
            if name.lower() != "content-type":
                after.headers.pop(name, None)
    return after


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise httpx.ReadTimeout("")


def _result(response: httpx.Response, limit: int, deadline: float, mask: Mask) -> dict[str, JsonValue]:
    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > limit:
            break
        _check_time(deadline)
    try:
        text = data[:limit].decode(response.encoding or "utf-8", errors="replace")
    except LookupError:  # a codec that is not for text
        text = data[:limit].decode(errors="replace")
    if len(data) > limit:
        text, _ = mask.split(text)  # the cut may have left the start of a secret
    return {
        "status": response.status_code,
        "url": str(response.url),
        "content_type": response.headers.get("content-type"),
        "truncated": len(data) > limit,
        "body": f"({len(data):,} bytes that are not text)" if "\0" in text else text,
    }
