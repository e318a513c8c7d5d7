"""Runs the commands and health checks of compose.yaml as they are written, without containers.

They listen on fixed ports of every address, so this belongs in a network namespace of its own.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import yaml

from tests.chaos import network
from tests.fleet.servers import until
from tests.paths import ROOT
from tickover.testing import Process, ScriptedModel
from tickover_store.redis.embedded import find_server

SECRETS = {"REDIS_PASSWORD": "0a1b2c", "TICKOVER_TOKEN": "a-long-random-token"}
_FILE = '[models.default]\nbase_url = "{}"\nname = "scripted"\n[agents.ops]\ninstructions = "Work."\n'


class Service:
    def __init__(self, name: str, spec: dict, folder: Path) -> None:
        self.folder, self.check = folder, spec.get("healthcheck", {}).get("test")
        mounts = {
            target: str(ROOT / source) for source, target, *_ in (v.split(":") for v in spec["volumes"])
        }
        entry = yaml.safe_load(
            re.search(r"(?m)^ENTRYPOINT (.*)", (ROOT / "workers/Dockerfile").read_text())[1]
        )
        command = [*(entry if "build" in spec else []), *(mounts.get(word, word) for word in spec["command"])]
        path = os.pathsep.join([str(Path(sys.executable).parent), str(find_server().parent), network.PATH])
        self.env = {"PATH": path} | {
            k: v.replace("@redis:", "@127.0.0.1:") for k, v in spec["environment"].items()
        }
        self.replicas = [
            Process(name, command, folder=folder, env=self.env, log_file=folder / f"{name}-{number}.log")
            for number in range(spec.get("deploy", {}).get("replicas", 1))
        ]

    def start(self) -> None:
        for replica in self.replicas:
            replica.start()

    def healthy(self) -> bool:
        kind, *words = self.check
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return not subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True).returncode


def services(folder: Path) -> dict[str, Service]:
    values = SECRETS | {"TICKOVER_PROJECT": str(folder)}
    text = re.sub(
        r"\$\$|\$\{(\w+)[^}]*}", lambda m: values[m[1]] if m[1] else "$", (ROOT / "compose.yaml").read_text()
    )
    return {name: Service(name, spec, folder) for name, spec in yaml.safe_load(text)["services"].items()}


def main(folder: Path) -> None:
    network.lay_networks()
    roles = services(folder)
    redis, apply = roles.pop("redis"), roles.pop("apply")
    with ScriptedModel("Hello from the fleet") as model, httpx.Client(trust_env=False, timeout=60) as web:
        (folder / "tickover.toml").write_text(_FILE.format(model.url))
        assert not redis.healthy()
        redis.start()
        until(redis.healthy)
        apply.start()
        assert apply.replicas[0].wait() == 0, apply.replicas[0].log
        assert [name for name, role in roles.items() if role.healthy()] == []
        for role in roles.values():
            role.start()
        for role in roles.values():
            until(role.healthy)

        tasks, token = "http://127.0.0.1:8000/v1/tasks", SECRETS["TICKOVER_TOKEN"]
        assert web.get(tasks).status_code == web.get("http://127.0.0.1:5555/").status_code == 401
        assert web.get("http://127.0.0.1:5555/", auth=("tickover", token)).status_code == 200
        web.headers["Authorization"] = f"Bearer {token}"
        task = web.post(tasks, json={"agent": "ops", "text": "Hello"}).json()
        assert until(lambda: web.get(f"{tasks}/{task['id']}").json()["output"]) == "Hello from the fleet"
        for role in (*roles.values(), redis):
            assert {replica.stop() for replica in role.replicas} == {0}, role.replicas[0].log

        shutil.rmtree(folder / "appendonlydir")
        redis.start()
        until(redis.healthy)
        apply.start()
        assert (apply.replicas[0].wait(), "has lost the data" in apply.replicas[0].log) == (1, True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
