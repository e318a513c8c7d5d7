"""Hosts as network namespaces, joined to the driver by two networks that can be cut one at a time.

The driver runs in namespaces of its own, made by `enclosure`. None has a name and none touches the
machine's network, and the kernel removes them, with every process inside, when the driver ends.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence

NETWORKS = {"store": "10.77.1", "model": "10.77.2"}
PATH = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"


def enclosure(command: Sequence[str]) -> list[str]:
    """The command in fresh namespaces, under a shell that collects orphans as process 1."""
    user = ["--map-root-user"] if os.geteuid() else []
    fresh = ["--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    return ["unshare", *user, *fresh, "sh", "-c", '"$@"; exit $?', "sh", *command]


def obstacle() -> str | None:
    """Why this machine cannot make the hosts, if it cannot."""
    for program in ("unshare", "nsenter", "ip"):
        if not shutil.which(program, path=PATH):
            return f"`{program}` is not installed (Linux only: util-linux and iproute2)"
    trial = enclosure(["sh", "-c", "ip link add name b0 type bridge && ip link add name v0 type veth"])
    result = subprocess.run(trial, env={"PATH": PATH}, capture_output=True, text=True)
    return f"network namespaces cannot be made here: {result.stderr.strip()}" if result.returncode else None


def driver_address(network: str) -> str:
    return f"{NETWORKS[network]}.1"


def _ip(*commands: str, through: Sequence[str] = ()) -> None:
    subprocess.run(
        [*through, "ip", "-batch", "-"], input="\n".join(commands), text=True, env={"PATH": PATH}, check=True
    )


def lay_networks() -> None:
    links = subprocess.check_output(["ip", "-oneline", "address"], env={"PATH": PATH})
    assert not links, "The driver must start in an empty network namespace: run `python -m tests.chaos`."
    _ip("link set lo up")
    for name in NETWORKS:
        # A bridge that has no address of its own takes that of a port, and changes it when the port is cut.
        hardware = f"02:00:00:00:00:0{NETWORKS[name][-1]}"
        _ip(
            f"link add {name} address {hardware} type bridge",
            f"address add {driver_address(name)}/24 dev {name}",
            f"link set {name} up",
        )


class Host:
    def __init__(self, number: int) -> None:
        self.name = f"host{number}"
        holder = f"hostname {self.name}; echo; read _"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "sh", "-c", holder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._holder.stdout.readline()
        self.enter = ["nsenter", "--target", str(self._holder.pid), "--net", "--uts"]
        _ip("link set lo up", through=self.enter)
        for network, prefix in NETWORKS.items():
            port = f"{self.name}-{network}"
            _ip(
                f"link add {port} type veth peer name {network} netns {self._holder.pid}",
                f"link set {port} up",
            )
            _ip(
                f"address add {prefix}.{10 + number}/24 dev {network}",
                f"link set {network} up",
                through=self.enter,
            )
            self.connect(network)

    def connect(self, network: str) -> None:
        _ip(f"link set {self.name}-{network} master {network}")

    def cut(self, network: str) -> None:
        """Packets vanish without an error, as they do in a real partition."""
        _ip(f"link set {self.name}-{network} nomaster")
