"""What the monitor is told. The modules that run inside import this only for the type checker."""

from types import CodeType
from typing import TypedDict

from tickover_workers.process.sandbox.policy import Backend

CompiledModules = list[tuple[str, CodeType]]
"""Modules by name. Each may import, by its full name, any that comes before it."""


class SandboxSpec(TypedDict):
    """What to run and how to confine it, in types that `marshal` can carry."""

    backend: Backend
    command: list[str]
    modules: CompiledModules
    """Without a command, the last of these has its `main` called with the channel."""
    channel: int | None
    packages: list[str]
    env: dict[str, str]
    workspace: str
    writable: list[str]
    readable: list[str]
    landlock: int
    ports: int | None
    """A Landlock ruleset."""
    filters: tuple[bytes, bytes]
    seconds: float
    memory: int
    processes: int
