"""The `tickover` command. `table` lists the commands, which print through `tickover.terminal.output`."""

from tickover.cli.app import main

__all__ = ["main"]
