import subprocess
import sys
from pathlib import Path

import pytest

from tests.chaos import network


@pytest.mark.timeout(400)
def test_every_promise_holds_through_kills_partitions_and_a_bad_day(tmp_path):
    if obstacle := network.obstacle():
        pytest.skip(obstacle)
    command = [sys.executable, "-m", "tests.chaos", "--short", "--seed=1", f"--inside={tmp_path}"]
    run = subprocess.run(
        network.enclosure(command), cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert run.returncode == 0, f"{run.stdout}{run.stderr}The logs are in {tmp_path}."
