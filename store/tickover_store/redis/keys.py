"""The name of every Redis key. Scripts see the same names as `K.meta`, `K.task(id)` and so on."""

from collections.abc import Callable


class _Key:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, keys: "Keys", owner: type) -> str:
        return keys.prefix + self.name

    def lua(self) -> str:
        return f"KEYS[1] .. '{self.name}'"


class _Family:
    """Keys that share a name and differ in what follows it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, keys: "Keys", owner: type) -> Callable[..., str]:
        return lambda *parts: ":".join((keys.prefix + self.name, *map(str, parts)))

    def lua(self) -> str:
        return f"function(...) return KEYS[1] .. '{self.name}:' .. table.concat({{...}}, ':') end"


class Keys:
    def __init__(self, namespace: str) -> None:
        self.prefix = f"tickover:{{{namespace}}}:"

    # The namespace
    meta = _Key()  # hash: id, format, counters, settings, each level's period and high-water mark
    definitions = _Key()  # string: the applied file, as JSON
    log = _Key()  # stream: every event

    # Agents and flows
    agents = _Key()  # sorted set: names, all with score 0
    agent = _Family()  # (name) hash: policy, template, pause, and where each level stands
    signals = _Family()  # (agent) list: unread
    signal_key = _Family()  # (agent, key) string, expires
    observations = _Family()  # (agent) list: the latest signals, for the second level
    results = _Family()  # (agent) sorted set: finished tasks, in the order of finishing
    summaries = _Family()  # (agent, level) list: digests or reports, newest first
    memory = _Family()  # (agent) hash
    memory_order = _Family()  # (agent) sorted set
    toolsmith = _Family()  # (agent) hash: the tools that it wrote
    tool_versions = _Family()  # (agent)
    tool_calls = _Family()  # (agent)
    tool_errors = _Family()  # (agent)

    # Tasks
    task = _Family()  # (id) hash
    journal = _Family()  # (id) list
    mail = _Family()  # (id) list
    bound = _Family()  # (id) list: the signals that a tick took
    steps = _Family()  # (id) hash: step name to child
    children = _Family()  # (id) sorted set
    deltas = _Family()  # (id) stream, expires
    tasks = _Key()  # sorted set: all, in the order of submission
    by_state = _Family()  # (state) sorted set
    by_agent = _Family()  # (agent) or (agent, state) sorted set
    task_keys = _Family()  # (agent) hash: idempotency key to task
    finished = _Key()  # sorted set: tasks that may expire, by when they ended
    set_aside = _Key()  # sorted set: failed ticks that still hold their signals

    # The backlog
    ready = _Family()  # (lane) sorted set: queued tasks, by priority then age
    lane = _Family()  # (lane) hash: how many are under way, and its place in `turns`
    turns = _Family()  # (queue) sorted set: lanes that may start a task, by priority then turn
    rung = _Key()  # sorted set: tasks whose doorbell is out, by when it expires
    leases = _Key()  # sorted set: running tasks, by when the lease expires
    timers = _Key()  # sorted set: scheduled and waiting tasks, by when they wake
    deferred = _Family()  # (lane) set: tasks put off by a rate limit or an outage
    held = _Family()  # (agent) sorted set: tasks held for the next minute tick

    # Roles
    queues = _Key()  # set: every queue that an agent has named
    workers = _Key()  # sorted set: names, by when last heard from
    worker = _Family()  # (name) hash
    assigned = _Family()  # (worker) set: tasks rung or running there
    vacancies = _Family()  # (queue) sorted set: workers, by free slots

    # Ticks
    due = _Family()  # (level) sorted set: "agent level", by the time from which it wants a slot
    slot = _Family()  # (agent, level, slot) string, expires: the idempotency key of a tick
    gaps = _Family()  # (level) sorted set: "first last" of each time that nothing ticked
    failing = _Key()  # hash: "agent level" to why it backs off
    probes_due = _Family()  # (queue) sorted set
    probes_failing = _Key()  # hash
    probes = _Family()  # (agent) hash

    # Spending
    spend = _Family()  # (scope) hash: this hour's, day's and month's calls, tokens and money
    exhausted = _Key()  # sorted set: scopes whose budget has held work up, by when it renews
    starved = _Family()  # (scope) sorted set: tasks that wait for its budget, or "#outage" for a model
    requests = _Family()  # (model) sorted set: the last minute's calls
    breakers = _Key()  # hash: model to its recent failures

    # Projections
    cursors = _Key()  # hash: projection to the last event that it handled
    projecting = _Family()  # (projection) string, expires: its lease
    view = _Family()  # (projection, ...) whatever a projection writes and a rebuild deletes
    archive = _Key()  # hash
    segments = _Key()  # sorted set: the archive's files
    staged = _Family()  # (token, key) a backup that is being restored
    deliveries = _Key()  # sorted set
    delivery = _Family()  # (id) hash
    outbox = _Family()  # (sink) and (sink, "failed") sorted sets; (sink, "error") string
    outboxes = _Key()  # set: sinks that have an outbox
    outbox_bell = _Key()  # list: wakes a sender
    intake_taken = _Key()  # list, on the broker: messages from other services that are being submitted
    intake_rejects = _Key()  # list: such messages that were set aside
    awaited = _Key()  # hash: task to the Celery message ids that await its result


def lua_key(name: str) -> str:
    """The Lua expression for `K.<name>`."""
    key: _Key | _Family = vars(Keys)[name]
    return key.lua()


def tick_queue(namespace: str) -> str:
    return f"tickover.{namespace}.ticks"


def doorbell_queue(namespace: str, worker: str) -> str:
    return f"tickover.{namespace}.runs.{worker}"


def intake_queues(namespace: str) -> list[str]:
    """Where other services send. kombu keeps a list for each step of priority."""
    return [namespace, *(f"{namespace}\x06\x16{step}" for step in (3, 6, 9))]


def celery_result(message_id: str) -> str:
    return f"celery-task-meta-{message_id}"
