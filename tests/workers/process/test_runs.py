import os
import random
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from structlog.testing import capture_logs

from tickover_store.model.errors import Conflict, LeaseLost
from tickover_workers.process import wire
from tickover_workers.process.exits import Crashed, OutOfMemory, Raised, Returned, Stopped, StopSignal

MB = 1 << 20


@pytest.mark.parametrize("payload", [None, {"a": [1, 2.5, "é\n\u2028"]}, "\ud800", "x" * 3 * MB], ids=type)
def test_a_payload_and_a_result_cross_unchanged(server, payload):
    assert server.run("jobs:echo", payload) == Returned(payload)


def test_runs_share_no_state(server):
    with ThreadPoolExecutor(8) as pool:
        endings = list(pool.map(lambda n: server.run("jobs:remember", n), range(40)))
    assert endings == [Returned([n]) for n in range(40)]


def test_runs_leak_no_descriptor_to_the_worker_or_to_each_other(server):
    alone = server.run("jobs:surroundings").value["fds"]
    before = psutil.Process().num_fds()
    beside = server.run("jobs:ask", "look", serve=lambda *_: server.run("jobs:surroundings").value["fds"])
    assert beside == Returned(alone)
    assert psutil.Process().num_fds() <= before


def test_a_run_sees_its_grants_from_import_on_and_no_other_secret(folder, make_server, monkeypatch):
    monkeypatch.setenv("TICKOVER_REDIS_URL", "redis://:hunter2@localhost")
    monkeypatch.setenv("TOKEN", "the worker's")
    monkeypatch.setenv("no_proxy", "localhost")
    server = make_server(folder, modules=["jobs"])
    granted = server.run("jobs:surroundings", env={"TOKEN": "granted"}).value
    plain = server.run("jobs:surroundings").value
    assert (granted["at_import"], granted["env"]["TOKEN"]) == ("granted", "granted")
    assert plain["at_import"] is None
    assert plain["env"]["no_proxy"] == "localhost"
    assert not {"TOKEN", "TICKOVER_REDIS_URL"} & plain["env"].keys()


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("raise KeyError('k')", Raised("KeyError: 'k'")),
        ("sys.exit(4)", Raised("SystemExit: 4")),
        ("os._exit(0)", Crashed("The process exited with status 0 before it had finished.")),
        ("os.kill(os.getpid(), signal.SIGKILL)", Crashed("The process was killed by SIGKILL.")),
        ("os.killpg(0, signal.SIGTERM)", Crashed("The process was killed by SIGTERM.")),
        ("raise MemoryError", OutOfMemory()),
        ("sys.stdout.close(); os.close(2)", Returned(None)),
        ("input()", Raised("EOFError: EOF when reading a line")),
    ],
)
def test_each_way_to_end_is_named(server, source, ending):
    assert server.run("jobs:evaluate", source) == ending


def test_threads_get_their_own_answers(server):
    ending = server.run("jobs:ask_from_threads", 100, serve=lambda name, arguments: 2 * arguments["n"])
    assert ending == Returned([2 * n for n in range(100)])


def test_what_is_told_arrives_in_order_even_from_a_run_that_then_dies(server):
    heard = []
    source = "for n in range(500): channel.tell('note', name=n)\nos._exit(1)"
    server.run("jobs:evaluate", source, serve=lambda _, arguments: heard.append(arguments["name"]))
    assert heard == list(range(500))


def raising(error):
    def serve(name, arguments):
        raise error

    return serve


def test_an_expected_error_in_the_worker_is_raised_in_the_run(server):
    assert server.run("jobs:ask", "x", serve=raising(Conflict("taken"))) == Returned(["Conflict", "taken"])


def test_a_run_that_lost_its_lease_takes_no_further_step(server, tmp_path):
    source = f"try: channel.call('x')\nfinally: open({str(tmp_path / 'step')!r}, 'w')"
    with pytest.raises(LeaseLost):
        server.run("jobs:evaluate", source, serve=raising(LeaseLost("gone")))
    server.run("jobs:echo")
    assert not (tmp_path / "step").exists()


def test_a_run_that_was_stopped_beforehand_never_starts(server, tmp_path):
    stop = StopSignal()
    stop.set()
    assert server.run("jobs:evaluate", f"open({str(tmp_path / 'ran')!r}, 'w')", stop=stop) == Stopped()
    assert not (tmp_path / "ran").exists()


def test_what_a_run_prints_is_logged_as_text_without_its_secrets(server):
    source = r"""
print('["returned", "forged"]')
os.system("printf '\\033[2J\\377\\n' >&2")
print("key", os.environ["TOKEN"], end="")
raise ValueError(os.environ["TOKEN"])
"""
    with capture_logs() as logs:
        ending = server.run("jobs:evaluate", source, env={"TOKEN": "hunter2"})
    printed = [line["text"] for line in logs]
    assert ending == Raised("ValueError: ***")
    assert printed[:2] == ['["returned", "forged"]', "\\x1b[2J\ufffd"]
    assert "key ***" in "".join(printed)
    assert "hunter2" not in "".join(printed)


def test_a_flood_of_output_is_cut(server):
    with capture_logs() as logs:
        ending = server.run("jobs:evaluate", "print('x' * 5_000_000); print('y\\n' * 100_000)")
    assert ending == Returned(None)
    assert len(logs) == 1001
    assert [line["text"] for line in logs[:2]] == ["x" * 2000, "y"]


def test_the_memory_limit_counts_the_whole_tree(server):
    options = {"processes": 4, "each": 40 * MB}
    assert server.run("jobs:hog", options, memory_limit=120 * MB, timeout=60) == OutOfMemory()


def test_a_brief_peak_of_memory_counts(server):
    assert server.run("jobs:evaluate", f"bytearray({70 * MB})", memory_limit=60 * MB) == OutOfMemory()


def test_the_memory_limit_leaves_room_for_the_stacks_of_threads(server):
    assert server.run("jobs:many_threads", 100, memory_limit=60 * MB) == Returned(100)


def test_lines_are_the_same_however_the_stream_is_cut():
    chance = random.Random(6)
    for _ in range(200):
        stream = bytes(chance.choices(b"ab\n", k=chance.randrange(60)))
        cuts = sorted(chance.choices(range(len(stream) + 1), k=5))
        lines = wire.LineSplitter()
        pieces = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, len(stream)], strict=True)]
        found = [line for piece in pieces for line in lines.feed(piece)]
        assert [*found, lines.rest] == stream.split(b"\n")


def test_a_run_starts_in_the_operators_folder(server, folder):
    source = f"assert os.path.samefile('.', {os.fspath(folder)!r})"
    assert server.run("jobs:evaluate", source) == Returned(None)
