"""AWS's own ways to sign in: variables, a profile or a role.

The worker follows them, and gives a task's process only the result, since that has none of its environment.
"""

import os
import re
from functools import cache
from typing import Any

ACCESS_KEY, SECRET_KEY, SESSION_TOKEN = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
_DEFAULT_REGION = "us-east-1"


def credentials() -> dict[str, str]:
    """Empty if there are none. Those of a role are renewed as they near their end."""
    try:
        frozen = session().get_credentials().get_frozen_credentials()
    except Exception:  # no extra, no credentials or a broken profile: the call's check says what is needed
        return {}
    found = {ACCESS_KEY: frozen.access_key, SECRET_KEY: frozen.secret_key, SESSION_TOKEN: frozen.token}
    return {name: value for name, value in found.items() if value}


def region(url: str | None) -> str:
    if named := re.search(r"bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\.", url or ""):
        return named[1]
    try:
        return os.environ.get("AWS_REGION") or session().get_config_variable("region") or _DEFAULT_REGION
    except Exception:  # as above
        return _DEFAULT_REGION


@cache
def session() -> Any:
    from botocore.session import Session  # noqa: PLC0415 (it needs the extra)

    return Session()
