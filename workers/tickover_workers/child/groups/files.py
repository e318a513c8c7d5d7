"""The group `files`: text files in the agent's workspace."""

import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tickover_store.common.files import decode
from tickover_store.model.errors import Invalid, Refused
from tickover_store.model.limits import FILE_BYTES
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.sandboxing import SandboxAccess
from tickover_workers.child.tools.tool import Tool, ToolError
from tickover_workers.child.tools.workspace_paths import FOLDER, entry

_LISTED = 1000
_WORKSPACE = "the workspace"


def tools(context: ToolContext) -> Iterable[Tool]:
    def workspace() -> Path:
        try:
            return SandboxAccess(context).workspace
        except Refused as error:
            raise ToolError(str(error)) from None

    def read_file(path: str) -> str:
        """Read a text file in your workspace."""
        return read_text(workspace(), path)

    def write_file(path: str, content: str) -> str:
        """Create or replace a text file in your workspace, making its folders as needed."""
        data = _encoded(content)
        with entry(workspace(), path, make_folders=True) as (folder, name):
            _write(folder, name, data)
        return f"Wrote {len(data):,} bytes to {path}."

    def edit_file(path: str, old: str, new: str) -> str:
        """Replace one passage of a text file in your workspace.

        Args:
            old: The exact text to replace. It must occur once.
            new: The text to put in its place.
        """
        with entry(workspace(), path) as (folder, name):
            _write(folder, name, _edited(_read(folder, name, path), _encoded(old), _encoded(new), path))
        return f"Edited {path}."

    def list_files(path: str = ".") -> str:
        """List a folder of your workspace. Folders end in / and links in @; files show their size."""
        with entry(workspace(), path) as (folder, name):
            listed = os.open(name, FOLDER, dir_fd=folder)
            try:
                with os.scandir(listed) as found:
                    items = sorted(found, key=lambda item: item.name)
                lines = [_line(item) for item in items[:_LISTED]]
            finally:
                os.close(listed)
        if len(items) > _LISTED:
            lines.append(f"... and {len(items) - _LISTED:,} more")
        return "\n".join(lines) or "The folder is empty."

    return [
        from_function(read_file, idempotent=True),
        from_function(write_file, idempotent=True, serial=True),
        from_function(edit_file, serial=True),
        from_function(list_files, idempotent=True),
    ]


def read_text(root: Path, path: str, *, called: str = _WORKSPACE) -> str:
    """A file within `root`, which errors call by that name."""
    with entry(root, path, called=called) as (folder, name):
        data = _read(folder, name, path, called)
    try:
        return decode(data, path)
    except Invalid:
        if b"\0" in data:
            raise ToolError(f"{path} is not text; it holds {len(data):,} bytes.") from None
        return data.decode(errors="replace")


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _read(folder: int, name: str, path: str, called: str = _WORKSPACE) -> bytes:
    file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        facts = os.fstat(file)
        if not stat.S_ISREG(facts.st_mode):
            hint = " Use list_files." if stat.S_ISDIR(facts.st_mode) and called == _WORKSPACE else ""
            raise ToolError(f"{path} is not an ordinary file.{hint}")
        if facts.st_nlink > 1:
            raise ToolError(f"{path} is a hard link, which may belong to a file outside {called}.")
        if facts.st_size > FILE_BYTES:
            raise ToolError(f"{path} holds {facts.st_size:,} bytes; the limit is {FILE_BYTES >> 20} MiB.")
        with os.fdopen(file, "rb", closefd=False) as stream:
            return stream.read(FILE_BYTES)
    finally:
        os.close(file)


def _write(folder: int, name: str, data: bytes) -> None:
    """By renaming, so that a crash leaves the old file whole and no link is written through."""
    draft = f".{secrets.token_hex(8)}.tmp"
    try:
        with os.fdopen(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb"
        ) as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), os.lstat(name, dir_fd=folder).st_mode & 0o777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)


def _edited(data: bytes, old: bytes, new: bytes, path: str) -> bytes:
    """In bytes, so that the rest of the file stays exactly as it was."""
    if not old:
        raise ToolError("`old` is empty. Give the text to replace, or use write_file.")
    if old not in data and b"\r\n" in data:  # models write plain line ends
        old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
    first = data.find(old)
    if first < 0:
        raise ToolError(f"That text is not in {path}. Read the file and copy the passage exactly.")
    if data.find(old, first + 1) >= 0:
        raise ToolError(f"That text occurs more than once in {path}. Include more of what surrounds it.")
    return data.replace(old, new)


def _line(item: "os.DirEntry[str]") -> str:
    name = os.fsencode(item.name).decode(errors="replace")
    if item.is_symlink():
        return f"{name}@"
    if item.is_dir(follow_symlinks=False):
        return f"{name}/"
    with suppress(FileNotFoundError):
        return f"{name} ({item.stat(follow_symlinks=False).st_size:,} bytes)"
    return name
