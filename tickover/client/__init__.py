"""Tickover from Python. It talks to the store directly, and imports nothing of Celery."""

from typing import TYPE_CHECKING

from tickover.client.blocking import Client

if TYPE_CHECKING:
    from tickover.client.awaitable import AsyncClient

__all__ = ["AsyncClient", "Client"]


def __getattr__(name: str) -> object:
    if name != "AsyncClient":
        raise AttributeError(name)
    from tickover.client.awaitable import AsyncClient  # noqa: PLC0415 (`Client` need not wait for asyncio)

    return AsyncClient
