"""A flow's run as a file, in the multi-agent envelope of Strands Agents."""

from tickover_workers.node.flows.snapshots.restoring import restore
from tickover_workers.node.flows.snapshots.saving import take

__all__ = ["restore", "take"]
