"""What the brake on self-given work has stopped. lib/brake.lua is the brake itself."""

from collections.abc import Iterator

from tickover_store.model.problems import Problem
from tickover_store.redis.store import Store

_REPORTED_MS = 3_600_000
_MOST_SHOWN = 10


def braked_root(store: Store, task_id: str) -> str | None:
    """The task that heads this one's family, if that family may add no more."""
    with store.reaching():
        root: str = store.redis.hget(store.keys.task(task_id), "root") or task_id
        return root if store.redis.exists(store.keys.family(root, "braked")) else None


def explained(root: str) -> str:
    return (
        f"The tasks that began with {root} kept adding tasks, and may add no more. `tickover cancel {root}` "
        "stops those that are left. If the work is meant, raise the agent's `max_offspring`."
    )


def problems(store: Store) -> Iterator[Problem]:
    """For an hour after the brake was applied."""
    since = store.now() - _REPORTED_MS
    with store.reaching():
        agents = store.redis.zrangebyscore(store.keys.braked, since, "+inf", 0, _MOST_SHOWN)
        roots = [store.redis.hget(store.keys.agent(agent), "braked") for agent in agents]
    for agent, root in zip(agents, roots, strict=True):
        text = f"{agent} was braked. {explained(root)}"
        yield Problem(kind="runaway", subject=agent, agents=(agent,), text=text)
