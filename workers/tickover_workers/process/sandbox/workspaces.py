"""Where an agent's files are."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

from tickover_store.model.errors import Refused

_DEFAULTS = Path(".tickover", "workspaces")


def locate(folder: Path, setting: str | None, agent: str) -> Path:
    return (folder / (Path(setting).expanduser() if setting else _DEFAULTS / agent)).resolve()


def check(folder: Path, workspace: Path) -> None:
    """Refuse a workspace that would hand over what the sandbox is there to protect."""
    protected = {
        "the project folder, with its .env and your modules": folder,
        "the store's data and every other workspace": folder / ".tickover",
        "every other workspace": folder / _DEFAULTS,
        "the worker's Python": Path(sys.prefix),
        "Tickover's own code": Path(__file__),
    }
    for what, path in protected.items():
        if path.resolve().is_relative_to(workspace):
            raise Refused(
                f"The workspace {workspace} holds {what}. Set `workspace` to a folder of its own, "
                'such as "work".'
            )
    # The project folder is on the import path, where an __init__.py would make the workspace a package.
    if workspace.parent == folder.resolve() and _is_module(workspace):
        raise Refused(
            f"The workspace {workspace} has the name of a Python module, so a file written there could be "
            'imported in its place. Give it another name, such as "work".'
        )


def _is_module(workspace: Path) -> bool:
    if not workspace.name.isidentifier() or workspace.name in sys.stdlib_module_names:  # those come first
        return False
    found = PathFinder.find_spec(
        workspace.name, [p for p in sys.path if Path(p).resolve() != workspace.parent]
    )
    return bool(found and found.origin) or workspace.with_suffix(".py").exists()


def prepare(folder: Path, setting: str | None, agent: str, *, confined: bool) -> Path:
    workspace = locate(folder, setting, agent)
    if confined:
        check(folder, workspace)
    try:
        workspace.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(
            f"Cannot make the workspace {workspace}: {error.strerror}. "
            "Set `workspace` to a folder that the worker may write to."
        ) from None
    return workspace
