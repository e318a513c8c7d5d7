"""Whether the embedded server's disk is why it does not work. Redis exits when it cannot write."""

import shutil
from contextlib import suppress
from pathlib import Path

_LEAST_BYTES = 64 << 10
_COMPLAINTS = ("No space left on device", "quota exceeded", "File too large")


def complaint(home: Path, said: str = "", *, logs: bool = True) -> str | None:
    """A sentence if the disk is full, by what is free there, by the server's logs or by what was `said`."""
    with suppress(OSError):
        for log in home.glob("*.log") if logs else ():
            said += "".join(log.read_text(errors="replace").splitlines()[-3:])
        if shutil.disk_usage(home).free < _LEAST_BYTES:
            said += _COMPLAINTS[0]
    if not any(words in said for words in _COMPLAINTS):
        return None
    return (
        f"The disk that holds {home} is full, so the embedded Redis cannot write. "
        "Make room there, and work goes on by itself. Nothing that was acknowledged is lost."
    )
