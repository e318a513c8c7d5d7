import psutil

from tickover.testing import System, wait_until

CONFIG = """
clock = { second = "200ms", minute = "5000w" }

[agents.ops]
instructions = "Watch."
second.probes = [{ command = "sh look.sh", timeout = "5s", urgent = true }]
"""
LOOK = """
if mv hang hung 2>/dev/null; then sleep 600 & echo $! > pid.new; mv pid.new pid; wait; fi
cat state
"""


def test_a_worker_killed_in_mid_look_leaves_no_process_and_the_change_is_told_once():
    files = {"look.sh": LOOK, "state": "up"}
    with System(CONFIG, model="QUIET", files=files, roles=["beat", "worker"]) as system:
        stored = system.store.keys.probes("ops")
        wait_until(lambda: any(field.endswith(":state") for field in system.store.redis.hkeys(stored)))
        system.write("hang", "")
        wait_until((system.folder / "pid").exists, "a look that hangs")
        system.worker.kill()
        wait_until(lambda: not psutil.pid_exists(int((system.folder / "pid").read_text())))
        system.write("state", "down")
        system.worker.start()
        system.model.wait(1, "Now: exit status 0: down")
        (signal,) = system.events("signal.received")
        assert "Before: exit status 0: up" in signal.data["text"]
