"""Each example as it is shipped. Only its addresses and its clock are changed."""

import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.system.examples import copy_example
from tickover.testing import Answer, System, ToolUse, by_turn, wait_until
from tickover_store.agents import history, memory, signals, ticks
from tickover_store.tasks import records


@pytest.fixture(scope="module")
def system():
    with System('[agents.nobody]\ninstructions = "Wait."', roles=["beat", "worker"]) as system:
        yield system


def install(system, name, *replacements):
    copy_example(system, name, *replacements, minute="400ms")
    system.cli("apply")


def baseline(system, agent):
    key = system.store.keys.probes(agent)
    wait_until(
        lambda: any(field.endswith(":state") for field in system.store.redis.hkeys(key)), "a first look"
    )


def test_the_service_watcher_reads_the_logs_and_restarts_once_approved(system):
    class Shop(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503 if (system.folder / "down").exists() else 200)
            self.end_headers()

        def log_message(self, *args):
            pass

    mend = by_turn(ToolUse("recent_logs"), ToolUse("restart", {"reason": "Out of memory."}), "Restarted it.")
    system.model.play(mend, when="Now: HTTP 503")
    system.model.play("It is back.", when="Now: HTTP 200")
    system.write(".env", 'LOGS_COMMAND="cat down"\nRESTART_COMMAND="rm down"\n')
    system.worker.restart()
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        install(
            system,
            "service-watcher",
            ("localhost:8080", f"127.0.0.1:{shop.server_port}"),
            ('"5s"', '"400ms"'),
        )
        baseline(system, "watcher")
        assert system.model.seen("one web service") == []
        system.write("down", "worker 3: out of memory")
        (waiting,) = wait_until(lambda: records.find(system.store, agent="watcher", state="waiting"))
        assert (waiting.request.tool, (system.folder / "down").exists()) == ("restart", True)
        system.cli("approve", waiting.id)
        assert system.wait(waiting).output == "Restarted it."
        system.model.wait(1, "Now: HTTP 200")
        shop.shutdown()
    assert system.model.seen("Restarted.")[0].results == ["worker 3: out of memory", "Restarted."]


def test_the_inbox_triager_labels_new_mail_and_reads_nothing_else(system):
    def triager(request):
        names = json.loads(request.results[0]) if request.results else []
        return by_turn(
            ToolUse("untriaged"),
            Answer(calls=[ToolUse("read_mail", {"name": name}) for name in [*names, "../tickover.toml"]]),
            Answer(
                calls=[
                    ToolUse(
                        "triage",
                        {"name": name, "label": "urgent" if "502" in mail else "fyi", "summary": name},
                    )
                    for name, mail in zip(names, request.results[1:], strict=False)
                ]
            ),
            "Triaged.",
        )

    system.model.play(triager, when="You triage")
    install(system, "inbox-triager", ('"5s"', '"400ms"'))
    baseline(system, "triager")
    for sample in (system.folder / "samples").iterdir():
        sample.rename(system.folder / "inbox" / sample.name)
    verdicts = [system.folder / "triaged" / f"{name}.json" for name in ("checkout", "newsletter")]
    wait_until(lambda: all(path.exists() for path in verdicts))
    assert [json.loads(path.read_text())["label"] for path in verdicts] == ["urgent", "fyi"]
    assert system.model.seen("no message named")
    assert not system.model.seen("base_url")


def test_the_git_digest_reports_each_commit_once(system, tmp_path):
    def git(*words):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *who, *words], cwd=tmp_path, check=True, capture_output=True)

    def digester(request):
        last = re.search(r'"last-commit":\s+> (\w+)', request.text)
        log = request.results[0] if request.results else ""
        return by_turn(
            ToolUse("commits", {"since": last[1]} if last else {}),
            ToolUse("show_commit", {"commit": log.partition(" ")[0]}),
            ToolUse("remember", {"key": "last-commit", "text": log.partition(" ")[0]}),
            f"Digest: {log}",
        )

    git("init")
    git("commit", "--allow-empty", "-m", "Open the shop")
    git("clone", ".", system.folder / "repo")
    system.model.play(digester, when="You tell a team")
    system.model.play("A good week.", when="Sum up the week")
    never = [(cron, "0 0 29 2 *") for cron in ("0 9 * * mon-fri", "0 16 * * fri")]
    install(system, "git-digest", ('"10m"', '"400ms"'), *never)
    baseline(system, "digest")
    assert "Open the shop" in system.wait(ticks.run_now(system.store, "digest", "minute")).output
    git("commit", "--allow-empty", "-m", "Add gift cards")
    wait_until(lambda: signals.unread(system.store, "digest", 1))
    second = system.wait(ticks.run_now(system.store, "digest", "minute")).output
    assert ("Add gift cards" in second, "Open the shop" in second) == (True, False)
    assert memory.entries(system.store, "digest")[0].text in second
    system.wait(ticks.run_now(system.store, "digest", "day"))
    assert "Add gift cards" in system.model.seen("Sum up the week")[0].prompt
    assert history.summaries(system.store, "digest", "day")[0].text == "A good week."
