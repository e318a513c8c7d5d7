import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.chaos import network
from tests.fleet.compose import ROOT, SECRETS


@pytest.mark.timeout(400)
def test_the_commands_that_it_names_make_a_working_fleet(tmp_path):
    if obstacle := network.obstacle():
        pytest.skip(obstacle)
    command = network.enclosure([sys.executable, "-m", "tests.fleet.compose", str(tmp_path)])
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, f"{run.stderr}The logs are in {tmp_path}."


def test_compose_accepts_the_file_and_refuses_it_without_a_password(tmp_path):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not on PATH")
    command = ["docker-compose", "--env-file", os.devnull, "config", "--quiet"]
    env = SECRETS | {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TICKOVER_PROJECT": str(tmp_path)}
    subprocess.run(command, cwd=ROOT, env=env, check=True)
    refusal = subprocess.run(
        command, cwd=ROOT, env=env | {"REDIS_PASSWORD": ""}, capture_output=True, text=True
    )
    assert "set REDIS_PASSWORD" in refusal.stderr


def test_redis_is_not_published_and_the_rest_only_on_loopback():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    published = {name: spec["ports"] for name, spec in services.items() if "ports" in spec}
    assert published == {"api": ["127.0.0.1:8000:8000"], "flower": ["127.0.0.1:5555:5555"]}


def test_the_image_copies_only_what_exists_and_is_not_ignored_and_drops_root():
    recipe = (ROOT / "workers" / "Dockerfile").read_text()
    allowed = (ROOT / "workers" / "Dockerfile.dockerignore").read_text().split()
    sources = [source for line in re.findall(r"(?m)^COPY ([^-].*)", recipe) for source in line.split()[:-1]]
    assert [source for source in sources if (ROOT / source).exists() and f"!{source}" in allowed] == sources
    assert re.findall(r"(?m)^USER (.*)", recipe) == ["10001"]
