"""What the worker writes into a prompt for the task process to find."""

NEW_SIGNALS = "New signals:"
"""The heading above a tick's new signals. Trimming spares what follows it, which no other tick will see."""
