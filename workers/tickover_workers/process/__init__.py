"""A process for each job, forked from a warm server or left idle by a job of the same kind.

    worker ── guardian ── fork server ── job ── whatever the job starts
              (warm)      (plus the operator's modules)

Each of the lower three adopts the orphans beneath it, and each watches the one above through a socket.
So whichever process dies, another is left to kill the trees that depended on it.

In the worker run `forkserver`, `connection`, `idle` and `output`. Then come `guardian`, `server`, and in the
job's own process `forked` and `channel`. They carry plain JSON, to which `protocol` gives its types.
"""
