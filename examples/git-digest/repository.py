"""The digest's tools. They only read the clone in repo/."""

import re
import subprocess
from pathlib import Path

from tickover import tool

REPO = Path(__file__).parent / "repo"


@tool(idempotent=True)
def commits(since: str | None = None) -> str:
    """List up to 300 commits, newest first.

    Args:
        since: The hash of the last commit that you have reported. Without it, the last three days.
    """
    which = f"{_hash(since)}..HEAD" if since else "--since=3.days"
    return _git("log", "-300", "--shortstat", "--format=%h %as %an: %s", which, "--") or "There are none."


@tool(idempotent=True)
def show_commit(commit: str) -> str:
    """Read one commit's message and the start of its changes, given its hash."""
    return _git("show", "--stat", "--patch", _hash(commit), "--")[:12_000]


def _hash(text: str) -> str:
    """Anything else could be read by git as an option."""
    if not re.fullmatch(r"[0-9a-f]{4,64}", text):
        raise ValueError(f"{text!r} is not a commit's hash.")
    return text


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", "-C", REPO, *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    return done.stdout.strip()
