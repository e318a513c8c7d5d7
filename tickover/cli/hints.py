"""Remarks that explain an empty listing."""

from tickover.operations import Store, agents
from tickover.terminal import output


def doubt_agent(store: Store, agent: str | None) -> None:
    """For a listing that came out empty: say so if its `--agent` names nothing."""
    if agent and not agents.ever_existed(store, agent):
        output.remark(f"No agent or flow is named {agent[:80]!r}. `tickover agents` lists the names.")
