"""The group `shell`: commands, in the sandbox."""

import shutil
from collections.abc import Iterable

from tickover_store.model.errors import Refused
from tickover_workers.child.tools.context import ToolContext
from tickover_workers.child.tools.python import from_function
from tickover_workers.child.tools.sandboxing import SandboxAccess
from tickover_workers.child.tools.tool import Tool, ToolError
from tickover_workers.process.sandbox import launch


def tools(context: ToolContext) -> Iterable[Tool]:
    sandbox = SandboxAccess(context)

    def shell(command: str) -> str:
        """Run a shell command in your workspace and return what it prints.

        Each call is a new shell with no input. Only files in the workspace last, and whatever the
        command leaves running is stopped when it ends.
        """
        return run(sandbox, context, command)

    return [from_function(shell)]


def run(sandbox: SandboxAccess, context: ToolContext, command: str) -> str:
    """What the command prints. Raises ToolError, with that, unless it succeeds."""
    program = shutil.which("bash", path="/bin:/usr/bin") or "/bin/sh"
    try:
        policy = sandbox.policy
        finished = launch.run(policy, [program, "-c", command])
    except Refused as error:
        raise ToolError(str(error)) from None
    output = finished.output
    if finished.stopped:
        output, _ = context.toolbox.mask.split(output)  # the cut may have left the start of a secret
        ending = f"was stopped: it {policy.limits.passed(finished.stopped)}"
    elif finished.status:
        ending = finished.ending
    else:
        return output
    raise ToolError(f"The command {ending}.\n{output}".rstrip())
