"""Who runs this process."""

import getpass

from tickover.config.settings import variable


def login_name() -> str | None:
    """TICKOVER_ACTOR stands in for it, as where a job in CI acts for somebody."""
    try:
        return variable("ACTOR") or getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return None
