"""How every outgoing HTTP request finds and trusts its server, and how long a refusal asks it to wait."""

import math
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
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


_SHORTEST_WAIT = 0.25
_LONGEST_WAIT = 86_400.0


def retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return 0
    return 0 if math.isnan(seconds) else min(max(seconds, _SHORTEST_WAIT), _LONGEST_WAIT)
