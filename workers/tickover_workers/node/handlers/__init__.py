"""How the worker answers a task process's requests."""
