"""The operator's modules: finding them, preloading them, and importing them again for a job with secrets."""

import os
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import cache
from importlib import import_module, machinery
from pathlib import Path
from traceback import extract_tb
from types import CodeType
from typing import Any

from tickover_store.model.errors import Invalid
from tickover_workers.process import trees

_OURS = ("tickover", "tickover_workers", "tickover_schedules", "tickover_store")


class CannotLoad(Invalid):
    """This machine lacks the module or the name, or importing it raised."""


def resolve(reference: str) -> Any:
    """The object that "module:name" names. Raises Invalid, with the cause and the place."""
    module_name, _, path = reference.partition(":")
    if not module_name or not path:
        raise Invalid(f'{reference!r} does not name an object. Write it as "module:name".')
    try:
        module = import_module(module_name)
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise CannotLoad(_why_not_imported(reference, module_name, error)) from error
    found: Any = module
    for name in path.split("."):
        try:
            found = getattr(found, name)
        except AttributeError:
            near = get_close_matches(name, dir(found), n=1)
            hint = (
                f"Did you mean {near[0]!r}?" if near else "If you have just added it, run `tickover apply`."
            )
            place = getattr(module, "__file__", None) or module_name
            raise CannotLoad(f"Cannot load {reference!r}: {place} has no {name!r}. {hint}") from None
    return found


def _why_not_imported(reference: str, module: str, error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
        return (
            f"Cannot load {reference!r}: there is no module {error.name!r}. Put it beside tickover.toml "
            "or install it where the worker runs."
        )
    frames = [frame for frame in extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    return (
        f"Cannot load {reference!r}: importing {module} raised {type(error).__name__}: {error}{place}. "
        "Mend it and run `tickover apply`."
    )


class _FromSource(machinery.SourceFileLoader):
    """Ignores .pyc files, which miss an edit that keeps the size and falls within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return _compiled(self.path)


@cache
def _compiled(path: str) -> CodeType:
    return compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)


def add_folder(folder: str) -> None:
    """Find modules in `folder`: before installed packages, but after Python's own library."""
    root = Path(folder)
    finder = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_FromSource, machinery.SOURCE_SUFFIXES),
    )

    def hook(entry: str) -> Any:
        path = Path(entry)
        if not path.is_relative_to(root) or {"site-packages", "dist-packages", *_OURS} & set(
            path.relative_to(root).parts
        ):
            raise ImportError(entry)
        return finder(entry)

    sys.path_hooks.insert(0, hook)
    sys.path_importer_cache.pop(folder, None)
    library = sysconfig.get_path("stdlib")
    standard = [n for n, entry in enumerate(sys.path) if entry in (library, f"{library}/lib-dynload")]
    sys.path.insert(max(standard, default=-1) + 1, folder)


def preload(names: Iterable[str], starting: Callable[[str], None]) -> list[str]:
    """Import what can be imported, and return the modules that `forget` should drop.

    Exits if a module leaves a thread, which forks would lose, or a process or file, which they would share.
    """

    def held() -> tuple[int, int, int]:
        return (
            threading.active_count(),
            len(trees.children(os.getpid())),
            len(list(Path("/dev/fd").iterdir())),
        )

    before, names = held(), list(names)
    for name in names:
        starting(name)
        try:
            import_module(name)
        except (Exception, SystemExit) as error:
            # Often harmless: it may want a variable that only its jobs are granted.
            print(f"{name} is not preloaded, so each run imports it: {type(error).__name__}: {error}")
        if held() != before:
            print(f"{name} starts a thread or a process, or keeps a file or a connection open")
            os._exit(1)
    return [
        name
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in _OURS
        and (name in names or isinstance(getattr(module, "__dict__", {}).get("__loader__"), _FromSource))
    ]


def forget(names: Iterable[str]) -> None:
    """Make the next import run these modules again."""
    for name in names:
        module = sys.modules.pop(name, None)
        parent, _, child = name.rpartition(".")
        if parent in sys.modules and vars(sys.modules[parent]).get(child) is module:
            vars(sys.modules[parent]).pop(child, None)
