"""A toy shop, with a probe and two tools. The demo copies this file beside its tickover.toml."""

from pathlib import Path

FAULT = Path("checkout.fault")
LOOKS = Path("looks.log")
RESTARTS = Path("restarts.log")


def health() -> str:
    seen = "checkout answers 503" if FAULT.exists() else "checkout answers 200"
    with LOOKS.open("a") as log:
        log.write(f"{seen}\n")
    return seen


def read_logs(service: str) -> str:
    """Read the latest lines that a service logged.

    Args:
        service: Its name, such as "checkout".
    """
    return FAULT.read_text() if FAULT.exists() else f"{service}: nothing unusual"


def restart(service: str) -> str:
    """Restart a service. It drops the orders in flight, so do it only once.

    Args:
        service: Its name, such as "checkout".
    """
    with RESTARTS.open("a") as log:
        log.write(f"{service}\n")
    FAULT.unlink(missing_ok=True)
    return f"{service} is up again"
