"""When each probe is due, who is running it, and what it last saw. Probes are not tasks."""

import json
from collections.abc import Iterable, Mapping
from itertools import islice

from tickover_store.model.problems import Problem
from tickover_store.model.task import Value, new_id
from tickover_store.model.text import encode
from tickover_store.redis.store import Store

_PROBLEMS_SHOWN = 10


class ProbeClaim(Value):
    """The sole right to take one look."""

    agent: str
    id: str
    token: str
    now: int
    defined: int
    """When the probe was first applied."""
    state: str | None = None


class ProbeUpdate(Value):
    """What a look changes. Whatever is None stays as it was."""

    state: str | None = None
    failure: str | None = None
    """With a new state: why the probe itself does not work."""
    files: dict[str, str] | None = None
    signal: str | None = None
    urgent: bool = False


def schedule(store: Store, agent: str, queue: str, timeouts: Mapping[str, int], version: str | None) -> None:
    """Make these, by id, the agent's only probes. Each is due at once."""
    store.run("agents/schedule_probes", agent=agent, queue=queue, timeouts=dict(timeouts), version=version)


def claim(store: Store, queues: Iterable[str], most: int) -> list[ProbeClaim]:
    """Those that have been due longest."""
    claimed = store.run("agents/claim_probes", queues=list(queues), most=most, token=new_id())
    return [ProbeClaim.model_validate(one) for one in claimed]


def record(store: Store, claim: ProbeClaim, finding: ProbeUpdate, next_look: int) -> bool:
    """False if the probe has gone to another worker, or was removed. Then nothing is stored."""
    found = finding.model_dump() | {"files": None if finding.files is None else encode(finding.files)}
    return bool(
        store.run(
            "agents/record_probe", agent=claim.agent, id=claim.id, token=claim.token, next=next_look, **found
        )
    )


def files(store: Store, claim: ProbeClaim) -> dict[str, str] | None:
    """The listing that the agent was last told about, if there is one."""
    with store.reaching():
        listing = store.redis.hget(store.keys.probes(claim.agent), f"{claim.id}:files")
    return dict(json.loads(listing)) if listing else None


def problems(store: Store) -> list[Problem]:
    """Probes that cannot look. A service that is down is an observation, and is not among these."""
    with store.reaching():
        failing = dict(islice(store.redis.hscan_iter(store.keys.probes_failing), _PROBLEMS_SHOWN))
        more = store.redis.hlen(store.keys.probes_failing) - len(failing)
    found = []
    for member, why in sorted(failing.items()):
        agent = member.split()[0]
        text = f"A probe of {agent} is failing: {why}"
        found.append(Problem(kind="probe_failing", subject=agent, agents=(agent,), text=text))
    if more > 0:
        found.append(Problem(kind="probe_failing", text=f"{more} more probes are failing."))
    return found
