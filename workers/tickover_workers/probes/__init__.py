"""The second level: looking at the world without a model, and signalling when it changes.

`prober` runs in the worker and `looks` in a process of its own. Nothing is imported here, so that the
fork server holds only its side.
"""
