"""What one sandboxed program is given, and how it ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Backend = Literal["bubblewrap", "landlock", "off"]
Limit = Literal["time", "memory", "processes", "output"]


@dataclass(frozen=True)
class Limits:
    """The most that one call may use."""

    time: float = 60.0
    memory: int = 1 << 30
    processes: int = 256
    """Threads count too."""
    output: int = 1 << 20

    def passed(self, limit: Limit) -> str:
        """What the program did, to follow its name in a sentence."""
        return {
            "time": f"ran past the time limit of {self.time:g} s",
            "memory": f"passed the memory limit of {self.memory / (1 << 20):,.0f} MiB",
            "processes": f"passed the limit of {self.processes} processes and threads",
            "output": f"passed the output limit of {self.output:,} bytes",
        }[limit]


@dataclass(frozen=True)
class Policy:
    """What one call may reach."""

    workspace: Path
    """An existing folder, named without links."""
    backend: Backend | Literal["auto"] = "auto"
    hidden: tuple[Path, ...] = ()
    """Folders that stay unreadable even where they lie within the system's or Python's own."""
    readable: tuple[Path, ...] = ()
    """More folders that it may read, named without links."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    network: bool = False
    closed_ports: frozenset[int] = frozenset()
    """TCP ports that stay out of reach when the network is granted."""
    limits: Limits = Limits()


@dataclass(frozen=True)
class SandboxResult:
    """How a sandboxed program ended, and what it printed."""

    status: int
    """The exit status, or minus the signal that ended it."""
    output: str
    """Standard output and error, as they came."""
    stopped: Limit | None
    backend: Backend
    gaps: tuple[str, ...]
    """The promises that this machine kept only in part."""

    @property
    def ending(self) -> str:
        """How it ended by itself, to follow its name in a sentence."""
        if self.status < 0:
            return f"was killed by signal {-self.status}"
        return f"ended with exit status {self.status}"
