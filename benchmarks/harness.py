"""What the benchmarks share: their arguments, their statistics, their report, and the cost of processes."""

import argparse
import math
import statistics
from collections.abc import Iterable, Sequence
from contextlib import suppress

import psutil

from benchmarks.instant_model import InstantModel

__all__ = ["InstantModel", "cpu_seconds", "model_table", "parser", "percentile", "pss", "report", "tree"]


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    return made


def model_table(model: InstantModel) -> str:
    """The end of a tickover.toml that uses this model."""
    return f'\n[models.default]\nbase_url = "{model.url}"\nname = "instant"\n'


def percentile(values: Iterable[float], percent: float) -> float:
    """By nearest rank, so it is always a value that was measured."""
    ordered = sorted(values)
    return ordered[max(math.ceil(len(ordered) * percent / 100) - 1, 0)]


def report(
    what: str,
    values: float | Sequence[float],
    unit: str = "",
    *,
    at_least: float | None = None,
    under: float | None = None,
) -> float:
    """Print the median, the range and how it stands against the target. Returns the median."""
    measured = list(values) if isinstance(values, Sequence) else [values]
    median = statistics.median(measured)
    line = f"{what:<52}{_figure(median):>9} {unit}"
    if len(measured) > 1:
        line += f"  ({_figure(min(measured))} to {_figure(max(measured))}, n={len(measured)})"
    if at_least is not None:
        line += f"  target at least {at_least:g}: {'met' if median >= at_least else 'MISSED'}"
    if under is not None:
        line += f"  target under {under:g}: {'met' if median < under else 'MISSED'}"
    print(line, flush=True)
    return median


def tree(*pids: int) -> list[psutil.Process]:
    """These processes and all beneath them."""
    found = {}
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(pid)
            found |= {process.pid: process for process in (root, *root.children(recursive=True))}
    return list(found.values())


def cpu_seconds(*pids: int) -> float:
    """CPU used so far by these trees, including the processes in them that have ended."""
    total = 0.0
    for process in tree(*pids):
        with suppress(psutil.NoSuchProcess):
            used = process.cpu_times()
            total += used.user + used.system + used.children_user + used.children_system
    return total


def pss(*pids: int) -> int:
    """Bytes that these trees hold, with each shared page divided between its users. Linux only."""
    total = 0
    for process in tree(*pids):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
