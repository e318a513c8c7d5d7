"""Assembles the Lua scripts, each of which lies beside the Python function that runs it.

A script is named by its path, such as "tasks/submit". It is the body of a function: it reads `args` and
returns a value. A line `--include tasks/lib/backlog` brings in that file once. redis/lib/prelude.lua is
always there.
"""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tickover_store.model import limits
from tickover_store.redis.keys import lua_key

FORMAT = 1
"""The version of the store's layout."""

_FOLDER = Path(__file__).parent.parent
_INCLUDE = re.compile(r"^--include ([\w/]+)$", re.MULTILINE)
_STORELESS = re.compile(r"^--(creates the store|runs on the broker)$", re.MULTILINE)
_NEW_WORK = re.compile(r"^--adds new work$", re.MULTILINE)

# A full Redis must still let work finish. Scripts that add new work call `check_room`, and in case that may
# not ask how full Redis is, they are first sent without the flag that lets them run on a full one.
_TEMPLATE = """#!lua{flags}
local FORMAT, K, LIMIT = {format}, {{{keys}}}, {{{limits}}}
{prelude}
return respond({needs_store}, function()
{body}
end)
"""


class Script(NamedTuple):
    """A script's whole source, and the digest by which Redis knows it."""

    source: str
    sha: str


@cache
def script(name: str, *, though_full: bool = False) -> Script:
    prelude = (_FOLDER / "redis" / "lib" / "prelude.lua").read_text("utf-8")
    body = _expand(_FOLDER / f"{name}.lua", set())
    keys = sorted(set(re.findall(r"\bK\.(\w+)", prelude + body)))
    named_limits = sorted(set(re.findall(r"\bLIMIT\.(\w+)", prelude + body)))
    source = _TEMPLATE.format(
        flags="" if _NEW_WORK.search(body) and not though_full else " flags=allow-oom",
        format=FORMAT,
        keys=", ".join(f"{key} = {lua_key(key)}" for key in keys),
        limits=", ".join(f"{limit} = {getattr(limits, limit)}" for limit in named_limits),
        prelude=prelude,
        needs_store=str(not _STORELESS.search(body)).lower(),
        body=body,
    )
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())


def _expand(path: Path, included: set[str]) -> str:
    def include(match: re.Match[str]) -> str:
        if match[1] in included:
            return ""
        included.add(match[1])
        return _expand(_FOLDER / f"{match[1]}.lua", included)

    return _INCLUDE.sub(include, path.read_text("utf-8"))


def pairs(flat: list[str]) -> dict[str, str]:
    """A hash as a script returns it."""
    return dict(zip(flat[::2], flat[1::2], strict=True))
