"""All that crosses the line between the worker and a task process.

The worker starts a process with a `Job`, and gets back its result. Meanwhile the process may send a
`WorkerRequest`, and gets its reply. `base` has those two, and the other modules list them by topic.
"""
