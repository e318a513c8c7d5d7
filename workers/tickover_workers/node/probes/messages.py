"""The text of a probe's signals."""

import re
from collections.abc import Mapping

from tickover_schedules.definitions.levels import Probe
from tickover_workers.node.probes.damping import News, ProbeState
from tickover_workers.protocol.probes import FAILED, Observation

_FILES_NAMED = 200
_NAMES_CHARACTERS = 4_000
_BEFORE_CHARACTERS = 300


def label(probe: Probe) -> str:
    """A URL loses its user, password and query, any of which may be a secret."""
    target = re.sub(r"(?<=://)[^/]*@|[?#].*", "", probe.target) if probe.http else probe.target
    return (probe.name or f"{probe.kind} {target}")[:200]


def observation(probe: Probe, news: News, look: Observation, before: ProbeState | None) -> str:
    failed, recovered = look.condition == FAILED, before is not None and before.told.condition == FAILED
    if failed and news in ("first", "changed"):
        return f"The probe {label(probe)} cannot look, and will say no more until it can. {look.text}"
    held = before.held if before else 0
    headline = {
        "first": "found trouble on its first look",
        "changed": "works again" if recovered else "saw a change",
        "flapping": "keeps seeing changes. Further ones are held back until it is steady",
        "still flapping": f"is still seeing changes ({held} held back)",
        "steady": f"is steady again ({held} changes were held back)",
    }[news]
    lines = [f"The probe {label(probe)} {headline}.", f"Now: {_describe(look)}"]
    if before and not recovered and before.told.fingerprint != look.fingerprint:
        was = _describe(before.told)
        lines.append(
            f"Before: {was if len(was) <= _BEFORE_CHARACTERS else was[:_BEFORE_CHARACTERS] + '[...]'}"
        )
    return "\n".join(lines)


def recovery(probe: Probe) -> str:
    return f"The probe {label(probe)} works again, and nothing has changed."


def file_changes(probe: Probe, old: Mapping[str, str], new: Mapping[str, str]) -> str | None:
    """None if the changes have cancelled out."""
    kinds = {
        "Added": new.keys() - old.keys(),
        "Changed": {name for name in new.keys() & old.keys() if new[name] != old[name]},
        "Removed": old.keys() - new.keys(),
    }
    lines = [f"{kind}: {_names(sorted(names))}" for kind, names in kinds.items() if names]
    return "\n".join([f"The probe {label(probe)} saw a change.", *lines]) if lines else None


def _names(names: list[str]) -> str:
    shown = names[:_FILES_NAMED]
    while len(shown) > 1 and sum(map(len, shown)) > _NAMES_CHARACTERS:
        shown.pop()
    return ", ".join(shown) + (f" and {len(names) - len(shown)} more" if len(shown) < len(names) else "")


def _describe(look: Observation) -> str:
    return ": ".join(filter(None, [look.condition, look.text])) or "(nothing)"
