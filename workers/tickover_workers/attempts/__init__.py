"""One attempt at one task, on the worker that holds its lease."""
