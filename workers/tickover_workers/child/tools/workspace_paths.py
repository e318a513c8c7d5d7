"""Reaching into a workspace from outside the sandbox, where a link could lead anywhere.

A path is resolved and checked, and then walked again one folder at a time without following links.
So a command that swaps a folder for a link in between gets an error, not a file from outside.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tickover_workers.child.tools.tool import ToolError

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def entry(
    workspace: Path, path: str, *, make_folders: bool = False, called: str = "the workspace"
) -> Iterator[tuple[int, str]]:
    """The open folder that holds `path`, and its name there. Open that name with O_NOFOLLOW.

    An OSError within the block becomes a ToolError that names the path as the model gave it.
    """
    try:
        target = Path(os.path.realpath(workspace / path))
    except (ValueError, OSError, RecursionError):
        raise ToolError(f"{path[:200]!r} is not a usable path.") from None
    if not target.is_relative_to(workspace):
        raise ToolError(f"{path} leads outside {called}. Use a path within it, such as notes/today.md.")
    *folders, name = target.relative_to(workspace).parts or (".",)
    folder = os.open(workspace, FOLDER)
    try:
        for part in folders:
            if make_folders:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            parent, folder = folder, os.open(part, FOLDER, dir_fd=folder)
            os.close(parent)
        yield folder, name
    except OSError as error:
        raise ToolError(f"{path[:200]}: {error.strerror}.") from None
    finally:
        os.close(folder)
