"""The variables that a task process receives: a few that all inherit, and those granted by name."""

import os
from collections.abc import Iterable
from pathlib import Path

_KEPT = {
    *("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LANGUAGE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("VIRTUAL_ENV", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYTHONUTF8"),
    *("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    "AWS_EC2_METADATA_DISABLED",  # dropping it would switch on what the operator has switched off
}


def clean() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name.upper() in _KEPT or name[:3] == "LC_"}
    if paths := os.environ.get("PYTHONPATH"):  # the server has another working directory
        kept["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in paths.split(os.pathsep))
    kept["OBJC_DISABLE_INITIALIZE_FORK_SAFETY"] = "YES"  # or macOS aborts a fork that looks up its proxies
    return kept


def granted(names: Iterable[str]) -> dict[str, str]:
    """The values of these variables on this worker. Those that are not set are left out."""
    return {name: os.environ[name] for name in names if name in os.environ}
