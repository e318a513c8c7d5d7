"""How every outgoing HTTP request finds and trusts its server."""

from functools import cache
from ssl import SSLContext

import httpx

_LOOPBACK = ("all://localhost", "all://127.0.0.1", "all://[::1]")


@cache
def _certificates() -> SSLContext:
    """Loading them is slow, so a fork server makes one client while it warms."""
    return httpx.create_ssl_context()


def client(timeout: float) -> httpx.Client:
    """It follows the proxy and certificate variables, but reaches this machine directly: no proxy could."""
    return httpx.Client(verify=_certificates(), mounts=dict.fromkeys(_LOOPBACK), timeout=timeout)
