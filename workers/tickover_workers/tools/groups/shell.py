"""The group `shell`: commands, in the sandbox."""

import shutil
from collections.abc import Iterable

from tickover_store.model.errors import Refused
from tickover_workers.sandbox import launch
from tickover_workers.sandbox.grants import Grants
from tickover_workers.tools.python import from_function
from tickover_workers.tools.scope import Scope
from tickover_workers.tools.tool import Tool, ToolError


def tools(scope: Scope) -> Iterable[Tool]:
    grants = Grants(scope)

    def shell(command: str) -> str:
        """Run a shell command in your workspace and return what it prints.

        Each call is a new shell with no input. Only files in the workspace last, and whatever the
        command leaves running is stopped when it ends.
        """
        program = shutil.which("bash", path="/bin:/usr/bin") or "/bin/sh"
        try:
            policy = grants.policy
            finished = launch.run(policy, [program, "-c", command])
        except Refused as error:
            raise ToolError(str(error)) from None
        output = finished.output
        if finished.stopped:
            output, _ = scope.toolbox.mask.split(output)  # the cut may have left the start of a secret
            ending = f"was stopped: it {policy.limits.passed(finished.stopped)}"
        elif finished.status:
            ending = finished.ending
        else:
            return output
        raise ToolError(f"The command {ending}.\n{output}".rstrip())

    return [from_function(shell)]
