"""The watcher's two tools. You choose the commands in .env; the model only chooses when to run them."""

import os
import subprocess

from tickover import tool


@tool(idempotent=True)
def recent_logs(lines: int = 80) -> str:
    """Read the end of the service's log."""
    return "\n".join(_run("LOGS_COMMAND").splitlines()[-max(1, min(lines, 500)) :]) or "The log is empty."


def restart(reason: str) -> str:
    """Restart the service. The health check reports by itself when it is back.

    Args:
        reason: One sentence for the person who approves it.
    """
    return _run("RESTART_COMMAND") or "Restarted."


def _run(variable: str) -> str:
    if variable not in os.environ:
        raise RuntimeError(f"{variable} is not set. The operator must add it to .env.")
    done = subprocess.run(
        os.environ[variable],
        shell=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=120,
    )
    if done.returncode:
        raise RuntimeError(f"{variable} ended with status {done.returncode}: {done.stdout[-2000:]}")
    return done.stdout.strip()
