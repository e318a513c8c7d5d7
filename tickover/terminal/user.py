"""Who sits at this terminal."""

import getpass


def login_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return None
