import os
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
import redis

from tests.fleet.servers import until
from tickover_store.model.errors import StoreUnavailable
from tickover_store.redis import embedded
from tickover_store.redis.connection import connect

USER = """
import pathlib, sys
from tickover_store.redis.embedded import hold
print(hold(pathlib.Path(sys.argv[1])), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "a folder's name" / ".tickover"
    yield folder
    embedded.release(folder)
    until(lambda: not processes(folder))


def processes(folder):
    return [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder / "redis")]


def user(folder):
    command = [sys.executable, "-c", USER, folder]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def server_of(url):
    return psutil.Process(connect(url).info("server")["process_id"])


def write_and_stop(folder):
    connect(embedded.hold(folder)).set("kept", "yes")
    embedded.release(folder)
    return next(folder.glob("redis/appendonlydir/*.incr.aof"))


def test_it_is_durable_and_private(folder):
    url = embedded.hold(folder)
    settings = connect(url).config_get("append*", "bind", "maxmemory-policy")
    assert (settings["appendonly"], settings["appendfsync"]) == ("yes", "always")
    assert (settings["bind"], settings["maxmemory-policy"]) == ("127.0.0.1", "noeviction")
    assert stat.S_IMODE((folder / "redis").stat().st_mode) == 0o700
    assert all(urlsplit(url).password not in " ".join(p.cmdline()) for p in processes(folder))
    with pytest.raises(redis.AuthenticationError):
        connect(f"redis://127.0.0.1:{urlsplit(url).port}").ping()


def test_address_and_data_outlast_a_stop(folder):
    url = embedded.hold(folder)
    write_and_stop(folder)
    with pytest.raises(redis.ConnectionError):
        connect(url).ping()
    assert embedded.hold(folder) == url
    assert connect(url).get("kept") == "yes"


def test_users_that_start_together_share_a_server_which_stops_when_the_last_is_killed(folder):
    with user(folder) as first, user(folder) as second, user(folder) as last:
        [url] = {each.stdout.readline().strip() for each in (first, second, last)}
        server = server_of(url)
        first.communicate()
        second.kill()
        second.wait()
        assert server_of(url) == server
        last.kill()
    until(lambda: not processes(folder))


def test_a_killed_server_comes_back_with_its_data(folder):
    url = embedded.hold(folder)
    connect(url).set("kept", "yes")
    server = server_of(url)
    server.kill()
    until(lambda: server_of(url) != server)
    assert until(lambda: connect(url).get("kept")) == "yes"


def test_a_server_whose_keeper_was_killed_runs_on_and_is_still_stopped(folder):
    url = embedded.hold(folder)
    server = server_of(url)
    keeper = server.parent()
    keeper.kill()
    until(lambda: set(processes(folder)) - {server, keeper})
    assert server_of(embedded.hold(folder)) == server
    embedded.release(folder)
    until(lambda: not processes(folder))


@pytest.mark.parametrize(
    "tail",
    [b"*3\r\n$3\r\nSET\r\n$4\r\nke", b"*1\r\n$5\r\nMULTI\r\n", b"*3\r\n" + bytes(70_000)],
    ids=["half a command", "half a transaction", "zeros"],
)
def test_a_write_torn_by_a_crash_is_dropped(folder, tail):
    with write_and_stop(folder).open("ab") as file:
        file.write(tail)
    assert connect(embedded.hold(folder)).get("kept") == "yes"


def test_damage_before_the_end_is_reported_and_left_as_it_is(folder):
    file = write_and_stop(folder)
    damaged = b"nonsense" + file.read_bytes()
    file.write_bytes(damaged)
    with pytest.raises(StoreUnavailable, match="check-aof"):
        embedded.hold(folder)
    assert file.read_bytes() == damaged


def test_a_taken_port_is_reported_with_a_way_out_that_works(folder):
    port = urlsplit(embedded.hold(folder)).port
    write_and_stop(folder)
    with socket.create_server(("127.0.0.1", port)):
        with pytest.raises(StoreUnavailable, match=rf"its port, {port}\..*delete .*redis/url"):
            embedded.hold(folder)
        (folder / "redis" / "url").unlink()
        assert connect(embedded.hold(folder)).get("kept") == "yes"


def test_ctrl_c_in_the_first_users_terminal_does_not_reach_the_server(folder):
    command = [sys.executable, "-c", USER, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **pipes) as first:
        first.stdout.readline()
        url = embedded.hold(folder)
        server = server_of(url)
        os.killpg(first.pid, signal.SIGINT)
    assert server_of(url) == server


def program(path: Path, version: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho 'Redis server v={version} sha=0'\n")
    path.chmod(0o755)
    return path


def test_a_program_on_the_path_is_preferred_to_the_cached_one_unless_it_is_too_old(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cached = program(tmp_path / "tickover/valkey/bin/valkey-server", "9.1.0")
    installed = program(tmp_path / "bin/redis-server", "7.0.15")
    assert embedded.find_server() == installed
    program(installed, "6.2.14")
    assert embedded.find_server() == cached


def test_with_no_program_and_nowhere_to_fetch_one_the_error_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with pytest.raises(StoreUnavailable, match=r"(apt|brew) install"):
        embedded.find_server()
