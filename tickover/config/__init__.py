"""From tickover.toml and the environment to settings, definitions and a store."""

from tickover.config.loading import load
from tickover.config.settings import Settings, connect, locate

__all__ = ["Settings", "connect", "load", "locate"]
