"""Stands where a task's process would: runs each command that it reads, and prints the outcome."""

import dataclasses
import json
import sys
from pathlib import Path

from tickover_workers.process.sandbox import launch
from tickover_workers.process.sandbox.inside import landlock
from tickover_workers.process.sandbox.policy import Limits, Policy

backend, workspace, *pretended = sys.argv[1:]
if pretended:
    landlock.version = lambda: int(pretended[0])

for line in sys.stdin:
    asked = json.loads(line)
    policy = Policy(
        Path(workspace),
        backend,
        hidden=(Path.cwd(),),
        env=asked.get("env", {}),
        network=asked.get("network", False),
        closed_ports=frozenset(asked.get("closed", ())),
        limits=Limits(**asked.get("limits", {})),
    )
    print(json.dumps(dataclasses.asdict(launch.run(policy, asked["command"]))), flush=True)
