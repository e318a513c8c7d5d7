"""The operator's own agents, run in place of the built-in loop."""
