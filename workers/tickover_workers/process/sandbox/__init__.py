"""Runs code that a model wrote, one level below the task's process.

The modules in `inside` run in the sandbox. The others prepare it, and `launch.run` starts it.
"""
