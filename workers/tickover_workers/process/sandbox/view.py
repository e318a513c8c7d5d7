"""The part of the machine that a sandbox may read: the system's programs and this Python's libraries.

It is a list of what is allowed, so the project folder stays closed even when the virtual environment
lies inside it. An editable install points outside `site-packages`, and so is not on the list.
"""

import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tickover_workers.process.sandbox.policy import Policy

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_SETTINGS = (
    *("alternatives", "ld.so.cache", "passwd", "group", "localtime", "os-release", "mime.types", "fonts"),
    *("hosts", "resolv.conf", "nsswitch.conf", "services", "protocols"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust"),
    "ca-certificates/extracted",
)
_LOCAL_DATA = ("/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var")
_MOST_LINKS = 40


@dataclass(frozen=True)
class FilesystemView:
    """The paths that a sandbox may read."""

    readable: tuple[str, ...]
    """Files and folders, named without links."""
    links: tuple[tuple[str, str], ...]
    """The symbolic links that lead to them, each with its target."""


def packages() -> list[str]:
    """The folders of installed packages, in import order."""
    names = ("site-packages", "dist-packages")
    return list(dict.fromkeys(entry for entry in sys.path if Path(entry).name in names))


def search_path() -> str:
    """`PATH` in a sandbox, where `python` is the worker's."""
    folders = [str(Path(sys.executable).parent), "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
    return ":".join(dict.fromkeys(folders))


def view_for(policy: Policy) -> FilesystemView:
    common = view(policy.hidden)
    return FilesystemView((*common.readable, *map(str, policy.readable)), common.links)


@cache
def view(hidden: tuple[Path, ...]) -> FilesystemView:
    closed = [os.path.realpath(path) for path in (*map(str, hidden), *_LOCAL_DATA) if os.path.lexists(path)]
    links: dict[str, str] = {}
    wanted = [*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS), *_python()]
    found = {_resolve(path, links) for path in wanted if Path(path).exists()}
    parts = {part for path in found for part in _without(path, closed, links)}
    readable = sorted(path for path in parts if not _below(path, parts))
    return FilesystemView(
        tuple(readable), tuple(link for link in links.items() if not _below(link[0], readable))
    )


def _python() -> list[str]:
    base = Path(sys.base_prefix)
    return [
        sys.executable,
        str(Path(sys.executable).parent),
        str(Path(sys.prefix, "pyvenv.cfg")),
        *(str(base / name) for name in ("bin", "lib", "lib64", "ssl")),
        sysconfig.get_path("stdlib"),
        *site.getsitepackages([sys.prefix]),
        *packages(),
    ]


def _below(path: str, folders: Iterable[str]) -> bool:
    return any(path.startswith(f"{folder}/") for folder in folders)


def _resolve(path: str, links: dict[str, str]) -> str:
    """Like `realpath`, noting each link on the way."""
    done, rest = Path("/"), list(Path(path).absolute().parts[1:])
    followed = 0
    while rest:
        name = rest.pop(0)
        step = done.parent if name == ".." else done / name
        if step.is_symlink() and (followed := followed + 1) < _MOST_LINKS:
            target = step.readlink()
            links[str(step)] = str(target)
            rest[:0] = target.parts  # an absolute target starts with "/", which `/` restarts from
        else:
            done = step
    return str(done)


def _without(path: str, closed: list[str], links: dict[str, str]) -> Iterator[str]:
    """The path, or its parts around the closed folders in it. Landlock cannot take a right away again."""
    if path in closed:
        return
    if not any(_below(folder, [path]) for folder in closed):
        yield path
        return
    if not os.access(path, os.R_OK):
        return
    for entry in Path(path).iterdir():
        if entry.is_symlink():
            links[str(entry)] = str(entry.readlink())
        else:
            yield from _without(str(entry), closed, links)
