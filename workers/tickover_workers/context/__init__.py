"""What the model is told. It grows with the level, and never with the log."""

from tickover_workers.context.prompt import Preview, history, opening

__all__ = ["Preview", "history", "opening"]
