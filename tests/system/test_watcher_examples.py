"""The page watcher and the log watcher, with the commands in their READMEs, and `tickover probe`."""

import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.pages import blocks
from tests.system.examples import EXAMPLES, copy_example
from tickover.testing import System, wait_until
from tickover_workers.protocol.prompts import NEW_SIGNALS


@pytest.fixture(scope="module")
def system():
    with System('[agents.nobody]\ninstructions = "Wait."', roles=["beat", "worker"]) as system:
        yield system


def install(system, name, *replacements):
    copy_example(system, name, *replacements, minute="5000w")


def apply(system, agent):
    system.cli("apply")
    key = system.store.keys.probes(agent)
    wait_until(lambda: any(field.endswith(":state") for field in system.store.redis.hkeys(key)), "a look")


def type_from_readme(system, name, *starts):
    lines = [line for block in blocks(EXAMPLES / name / "README.md") for line in block.text.splitlines()]
    typed = [line for line in lines if line.startswith(starts)]
    subprocess.run("\n".join(typed), shell=True, check=True, cwd=system.folder)


def heard(system, containing, count):
    return [request.prompt.partition(NEW_SIGNALS)[2] for request in system.model.wait(count, containing)]


def test_the_page_watcher_is_shown_the_price_that_changed(system):
    handler = partial(SimpleHTTPRequestHandler, directory=system.folder / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        address = f"127.0.0.1:{site.server_port}"
        install(system, "page-watcher", ("localhost:8000", address), ('"5s"', '"200ms"'))
        printed = system.run("probe", "prices").stdout
        assert "Sencha | €42.00 | In stock" in printed
        assert "No. No worker has looked yet." in printed
        assert "Tea of the week" not in printed
        apply(system, "prices")

        system.worker.stop()
        type_from_readme(system, "page-watcher", "sed")
        stored = system.store.redis.hgetall(system.store.keys.probes("prices"))
        preview = system.cli("probe", "prices")
        assert preview["wakes"]
        assert system.store.redis.hgetall(system.store.keys.probes("prices")) == stored
        assert system.events("signal.received", agent="prices") == []
        system.worker.start()

        (signals,) = heard(system, "supplier's price list", 1)
        assert "> - Sencha | €42.00 | In stock\n  > + Sencha | €46.50 | In stock" in signals
        assert [event.data["text"] for event in system.events("signal.received")] == [preview["signal"]]
        system.cli("pause", "prices")
        site.shutdown()


def test_the_log_watcher_hears_of_an_error_and_once_of_a_flood(system):
    install(system, "log-watcher")
    type_from_readme(system, "log-watcher", "touch")
    apply(system, "logs")
    type_from_readme(system, "log-watcher", "echo")
    (error,) = heard(system, "error log", 1)
    assert ("the card service timed out" in error, "paid" in error) == (True, False)
    system.worker.stop()
    type_from_readme(system, "log-watcher", "mv", "seq")
    assert system.cli("probe", "logs")["wakes"]
    system.worker.start()
    assert "flood of lines: 5,000 new lines" in heard(system, "error log", 2)[1]
    assert len(system.events("signal.received", agent="logs")) == 2


def test_the_probe_command_explains_itself_and_prints_only_text(system):
    system.configure(
        r"""
        [agents.ops]
        instructions = "Watch."
        second.probes = [
          { command = "printf '\\033[2Jgone'; exit 3" }, { tail = "absent.log" }, { files = "*.toml" }
        ]
        [agents.site]
        instructions = "Watch."
        second.probes = [{ http = "http://${host}/" }]
        """
    )
    printed = system.run("probe", "ops").stdout
    for expected in (
        r"\x1b[2Jgone",
        "Yes. The agent would hear",
        "absent.log does not exist",
        "tickover.toml",
    ):
        assert expected in printed
    assert "site is a template" in system.run("probe", "site").stderr
    assert system.run("probe", "absent").returncode
