"""Which of the worker's environment variables a task's process receives."""

import os
from collections.abc import Iterable


def granted(names: Iterable[str]) -> dict[str, str]:
    """The values of these variables on this worker. Those that are not set are left out."""
    return {name: os.environ[name] for name in names if name in os.environ}
