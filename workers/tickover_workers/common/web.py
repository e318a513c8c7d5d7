"""How every outgoing HTTP request finds and trusts its server, and how long a refusal asks it to wait."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from functools import cache
from ipaddress import ip_address
from ssl import SSLContext
from urllib.parse import urlsplit

import httpx

CONNECT_SECONDS = 10.0
KEEP_SECONDS = 30.0
"""How long a connection to a model may lie unused. A router on the way may forget an older one."""
LOOPBACK = ("all://localhost", "all://127.0.0.1", "all://[::1]")


@cache
def certificates() -> SSLContext:
    """Loading them is slow, so a fork server makes one client while it warms."""
    return httpx.create_ssl_context()


def client(timeout: float) -> httpx.Client:
    """It follows the proxy and certificate variables, but reaches this machine directly: no proxy could."""
    return httpx.Client(verify=certificates(), mounts=dict.fromkeys(LOOPBACK), timeout=timeout)


_SHORTEST_WAIT = 0.25
_LONGEST_WAIT = 86_400.0


def retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "")
    try:
        seconds = float(headers["retry-after-ms"]) / 1000 if "retry-after-ms" in headers else float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return 0
    return 0 if math.isnan(seconds) else min(max(seconds, _SHORTEST_WAIT), _LONGEST_WAIT)


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def is_azure(url: str) -> bool:
    """Azure takes a key in the header `api-key`."""
    return bool(re.search(r"^\w+://[^/]*\.azure(-api)?\.(com|net|us|cn)([:/]|$)|/openai/deployments/", url))
