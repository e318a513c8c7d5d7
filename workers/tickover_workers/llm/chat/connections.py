"""The connections to chat endpoints, which a process keeps from call to call.

This uses urllib3 where the rest uses httpx, which takes three times as long over each chunk of a stream.
"""

import select
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from http.client import RemoteDisconnected
from ssl import SSLEOFError
from urllib.parse import unquote
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, LocationValueError, ProtocolError, SSLError
from urllib3.util import Url, parse_url

from tickover_workers.common import web

_READ_BYTES = 1 << 16
_DRAIN_SECONDS = 0.1
_CLOSED = (RemoteDisconnected, ConnectionResetError, BrokenPipeError, SSLEOFError)


class Route:
    """The way to one address: direct or through a proxy, as the usual variables say. Thread-safe."""

    def __init__(self, address: str) -> None:
        url = parse_url(address)
        if url.scheme not in ("http", "https"):
            raise LocationValueError("the address must start with http:// or https://")
        self._url = url._replace(auth=None).url
        self._login = _login(url, "basic_auth")
        self._pools = _pools(_proxy(url))
        self._used = 0.0

    @contextmanager
    def post(self, body: bytes, headers: Mapping[str, str], idle: float) -> Iterator[BaseHTTPResponse]:
        """The connection is kept only if the response is read to its end."""
        if not (kept := time.monotonic() - self._used < web.KEEP_SECONDS):
            self._pools.clear()
        try:
            response = self._send(body, headers, idle)
        except (ProtocolError, SSLError) as error:
            # A server may close a connection that has been idle just as the next request sets out.
            if not (kept and isinstance(error.args[-1], _CLOSED)):
                raise
            self._pools.clear()
            response = self._send(body, headers, idle)
        try:
            yield response
        finally:
            self._used = 0 if response.connection else time.monotonic()
            response.close()
            response.release_conn()

    def _send(self, body: bytes, headers: Mapping[str, str], idle: float) -> BaseHTTPResponse:
        return self._pools.urlopen(
            "POST",
            self._url,
            body=body,
            headers={"user-agent": "tickover", "accept": "*/*", **headers, **self._login},
            timeout=urllib3.Timeout(connect=min(idle, web.CONNECT_SECONDS), read=idle),
            preload_content=False,
            redirect=False,
            retries=False,
        )


route = cache(Route)


def chunks(response: BaseHTTPResponse) -> Iterator[bytes]:
    """The body, each part as soon as it has come."""
    if isinstance(response, urllib3.HTTPResponse) and response.chunked:
        return response.read_chunked(_READ_BYTES, decode_content=True)
    return iter(lambda: response.read1(_READ_BYTES, decode_content=True), b"")


def readiness(response: BaseHTTPResponse) -> Callable[[], object] | None:
    """A function that says whether more of the response has reached this machine."""
    if not (sock := getattr(response.connection, "sock", None)):
        return None
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return partial(poll.poll, 0)


def drain(response: BaseHTTPResponse, rest: Iterator[bytes]) -> None:
    """Read what follows a whole reply, unless the server is slow to end its response."""
    if sock := getattr(response.connection, "sock", None):
        sock.settimeout(_DRAIN_SECONDS)
        deadline = time.monotonic() + _DRAIN_SECONDS
        with suppress(HTTPError):
            for _ in rest:
                if time.monotonic() > deadline:
                    break


def _proxy(url: Url) -> Url | None:
    if f"all://{url.host}" in web.LOOPBACK or proxy_bypass(url.netloc or ""):
        return None
    proxies = getproxies()
    found = proxies.get(url.scheme or "") or proxies.get("all")
    return parse_url(found if "://" in found else f"http://{found}") if found else None


def _pools(proxy: Url | None) -> urllib3.PoolManager:
    certificates = web.certificates()
    if proxy is None:
        return urllib3.PoolManager(ssl_context=certificates)
    if (proxy.scheme or "").startswith("socks5"):
        from urllib3.contrib.socks import SOCKSProxyManager  # noqa: PLC0415 (few need it)

        user, _, password = map(unquote, (proxy.auth or "").partition(":"))
        address = proxy._replace(scheme="socks5h", auth=None).url  # the proxy looks up the name
        return SOCKSProxyManager(address, user or None, password or None, ssl_context=certificates)
    return urllib3.ProxyManager(
        proxy._replace(auth=None).url,
        proxy_headers=_login(proxy, "proxy_basic_auth"),
        proxy_ssl_context=certificates,
        ssl_context=certificates,
    )


def _login(url: Url, kind: str) -> dict[str, str]:
    if not url.auth:
        return {}
    login = unquote(url.auth if ":" in url.auth else f"{url.auth}:")
    return urllib3.make_headers(**{kind: login, f"{kind}_encoding": "utf-8"})  # type: ignore[arg-type]
