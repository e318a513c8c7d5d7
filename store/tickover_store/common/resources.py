"""This process's own limits."""

import resource
from contextlib import suppress

_UNLIMITED = 10240  # macOS reports no hard limit, and refuses more than this


def allow_open_files(wanted: int) -> None:
    """Raise the soft limit, which is usually 1,024 or 256, as near to `wanted` as the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = min(wanted, _UNLIMITED if hard == resource.RLIM_INFINITY else hard)
    if 0 <= soft < allowed:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
