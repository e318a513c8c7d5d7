"""What a sandbox must keep out of reach."""

from tickover_workers.attempts.run import Run
from tickover_workers.sandbox import grants
from tickover_workers.services import service


@service
def bounds(run: Run) -> grants.Bounds:
    return grants.bounds(run.store, run.definitions, run.folder)
