"""The bubblewrap command line: new namespaces, in which only the view and the workspace exist."""

from pathlib import Path

from tickover_workers.process.sandbox.policy import Policy
from tickover_workers.process.sandbox.view import FilesystemView

SCRATCH = ("/tmp", "/dev/shm")
"""Private to one call and held in memory, each up to a quarter of its memory limit."""


def command(program: str, policy: Policy, view: FilesystemView) -> list[str]:
    workspace = str(policy.workspace)
    words = [program, "--unshare-user", "--unshare-all", *["--share-net"] * policy.network]
    words += ["--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    words += ["--hostname", "localhost", "--proc", "/proc", "--dev", "/dev"]
    for folder in SCRATCH:
        words += ["--size", str(policy.limits.memory // 4), "--tmpfs", folder]
    # In a project under /tmp, a write beside the workspace should fail, not vanish with the scratch space.
    mounts = [Path(path).parts for path in (workspace, *view.readable)]
    covers = sorted(
        {f"/tmp/{parts[2]}" for parts in mounts if len(parts) > 3 and parts[1] == "tmp"} - {workspace}
    )
    for folder in covers:
        words += ["--tmpfs", folder]
    for path in view.readable:
        words += ["--ro-bind-try", path, path]
    for path, target in view.links:
        words += ["--symlink", target, path]
    words += ["--bind", workspace, workspace]
    for folder in (*covers, "/proc", "/dev", "/"):
        words += ["--remount-ro", folder]
    return [*words, "--"]
