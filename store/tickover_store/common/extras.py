"""Imports of the optional dependencies."""

from importlib import import_module
from types import ModuleType

from tickover_store.model.errors import Refused


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise Refused(
            f"This needs the `{extra}` extra ({error.name} is not installed). "
            f'In Tickover\'s folder, run: pip install ".[{extra}]"'
        ) from None
