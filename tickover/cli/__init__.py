"""The `tickover` command. `table` lists the commands, and `output` is how they speak."""

from tickover.cli.app import main

__all__ = ["main"]
