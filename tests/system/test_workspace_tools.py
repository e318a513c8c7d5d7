"""The groups `files`, `shell` and `http`, through a real worker."""

import json
import os
import shutil
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.fleet.servers import self_signed
from tests.system.using_tools import agent, begin, call, refused, use
from tickover.testing import System, wait_until
from tickover_workers.process.sandbox.inside import landlock

TOKEN = "hunter2-for-the-shop"
PAGES = {"/big": "x" * 100_000, "/cut": "x" * 1990 + TOKEN}
RULES = """
    def made() -> int:
        from tickover_workers.process.sandbox.preparing import _port_rules
        return _port_rules.cache_info().misses
"""
LOCAL = ["files", "shell"]


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(self.path)
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        target = {"/go": parse_qs(url.query).get("to", [""])[0], "/loop": "/loop"}.get(url.path)
        self.send_response(302 if target else 404 if url.path == "/gone" else 200)
        if target:
            self.send_header("location", target)
        self.end_headers()
        echo = json.dumps({"method": self.command, "body": body, "key": self.headers.get("x-key")})
        with suppress(OSError):
            self.wfile.write(PAGES.get(url.path, echo).encode())
            for _ in range(600 if url.path == "/drip" else 0):
                self.wfile.write(b".")
                time.sleep(0.05)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def sites():
    """Two that the agent `web` may reach, and one that it may not."""
    yield from serving([ThreadingHTTPServer(("127.0.0.1", 0), Site) for _ in range(3)])


@pytest.fixture(scope="module")
def secure_sites(tmp_path_factory):
    """The worker trusts the certificate of the first only."""
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Site) for _ in range(2)]
    for server in servers:
        server.certificate, key = self_signed(tmp_path_factory.mktemp("tls"))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(server.certificate, key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    yield from serving(servers)


def serving(servers):
    for server in servers:
        server.visits, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    yield servers
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def system(sites, secure_sites):
    hosts = f"hosts = {json.dumps([site.host for site in sites[:2] + secure_sites])}"
    config = (
        agent("ops", LOCAL, 'env = ["SHOP_TOKEN"]')
        + agent("other", LOCAL, 'workspace = "shared/other"')
        + agent("online", [*LOCAL, "http", "rules:made"], "network = true", 'hosts = ["127.0.0.1"]')
        + agent("hasty", [*LOCAL, "http"], hosts, 'sandbox_limits = { time = "1s" }')
        + agent("free", LOCAL, 'sandbox = "off"')
        + agent("greedy", LOCAL, 'workspace = "."')
        + agent("web", ["http", "shell"], hosts, 'env = ["SHOP_TOKEN"]', "sandbox_limits = { output = 2000 }")
    )
    files = {".env": "FILE_SECRET=kept-in-the-file\n", "rules.py": RULES}
    env = {"SHOP_TOKEN": TOKEN, "SSL_CERT_FILE": str(secure_sites[0].certificate)}
    with System(config, files=files, env=env, roles=["worker"]) as system:
        yield system


@pytest.fixture
def workspace(system):
    folder = system.folder / ".tickover/workspaces/ops"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def test_file_tools_and_the_shell_share_a_workspace(system, workspace):
    wrote, edited, printed, read, listed = use(
        system,
        "ops",
        call("write_file", path="notes/today.md", content="tea is cold\n"),
        call("edit_file", path="notes/today.md", old="cold", new="hot"),
        call("shell", command="cat notes/today.md; ln -s notes/today.md latest"),
        call("read_file", path=str(workspace / "latest")),
        call("list_files"),
    )
    assert (wrote, edited) == ("Wrote 12 bytes to notes/today.md.", "Edited notes/today.md.")
    assert printed == read == (workspace / "notes/today.md").read_text() == "tea is hot\n"
    assert {"latest@", "notes/"} <= set(listed.splitlines())


def test_an_edit_changes_one_passage_and_keeps_the_rest(system, workspace):
    script = workspace / "run.sh"
    script.write_bytes(b"caf\xe9\r\none\r\ntwo\r\naaa")
    script.chmod(0o755)
    absent, twice, _ = use(
        system,
        "ops",
        call("edit_file", path="run.sh", old="three", new="3"),
        call("edit_file", path="run.sh", old="aa", new="b"),
        call("edit_file", path="run.sh", old="one\ntwo", new="1\n2"),
    )
    assert refused(absent, "not in run.sh")
    assert refused(twice, "more than once")
    assert script.read_bytes() == b"caf\xe9\r\n1\r\n2\r\naaa"
    assert script.stat().st_mode & 0o777 == 0o755


def test_file_tools_cannot_leave_the_workspace(system, workspace):
    secret = system.folder / ".env"
    (workspace / "file").symlink_to(secret)
    (workspace / "folder").symlink_to(system.folder)
    (workspace / "dangling").symlink_to(system.folder / "planted")
    os.link(secret, workspace / "hard")
    outside = ["../../../.env", str(secret), "file", "folder/.env", "folder/planted", "dangling", "../ops2/x"]
    told = use(
        system,
        "ops",
        *(call("read_file", path=path) for path in outside),
        *(call("write_file", path=path, content="x") for path in outside),
        call("edit_file", path="file", old="kept", new="x"),
        call("list_files", path="folder"),
        call("read_file", path="hard"),
        call("write_file", path="hard", content="x"),
    )
    assert all(refused(result, "outside the workspace") for result in told[:-1])
    assert secret.read_text() == "FILE_SECRET=kept-in-the-file\n"
    assert not (system.folder / "planted").exists()


def test_odd_files_give_errors_and_never_hang(system, workspace):
    os.mkfifo(workspace / "pipe")
    (workspace / "loop").symlink_to("loop")
    (workspace / "image").write_bytes(b"\x89PNG\0\0\0\0")
    with (workspace / "huge").open("wb") as file:
        file.truncate(17 << 20)
    reasons = {
        "pipe": "not an ordinary file",
        "loop": "symbolic links",
        "image": "not text",
        "huge": "limit is 16 MiB",
        ".": "list_files",
        "absent": "No such file",
        "a\0b": "not a usable path",
    }
    told = use(system, "ops", *(call("read_file", path=path) for path in reasons))
    assert all(map(refused, told, reasons.values())), told


def test_a_command_sees_neither_the_project_nor_another_agents_files(system):
    use(system, "other", call("write_file", path="diary", content="dear diary"))
    assert (system.folder / "shared/other/diary").exists()
    [told] = use(system, "ops", call("shell", command="env; cd ../../..; cat .env shared/other/diary"))
    assert refused(told, "exit status 1")
    assert not any(text in told for text in ("dear diary", "kept-in-the-file", "redis://"))


def test_a_granted_secret_is_usable_but_never_logged(system):
    [told] = use(system, "ops", call("shell", command="echo ${#SHOP_TOKEN} $SHOP_TOKEN"))
    assert told.startswith(f"{len(TOKEN)} ")
    assert TOKEN not in told + "".join(event.model_dump_json() for event in system.events())


def test_the_network_is_a_grant_that_leaves_out_redis(system, sites):
    redis = urlsplit(system.url).port
    connect = "exec 3<>/dev/tcp/127.0.0.1/{} && echo connected"
    site, store = (call("shell", command=connect.format(port)) for port in (sites[2].server_port, redis))
    assert all(refused(told, "exit status") for told in use(system, "ops", site, store))
    reached, closed, by_http = use(
        system, "online", site, store, call("http_request", url=f"http://127.0.0.1:{redis}/")
    )
    assert reached == "connected\n"
    assert refused(by_http, "the store's")
    assert refused(closed, "Permission denied") or "Redis's password" in system.run("check").stderr


@pytest.mark.skipif(landlock.version() < 4, reason="this kernel has no rules for ports")
def test_an_attempt_inherits_its_port_rules(system):
    assert use(system, "online", call("made")) == [1]


def test_a_command_past_a_limit_costs_only_that_call(system):
    slow, after = use(system, "hasty", call("shell", command="sleep 30"), call("list_files"))
    assert refused(slow, "time limit of 1 s")
    assert not refused(after, "")


def test_cancelling_a_task_ends_its_command(system):
    def sleeping():
        return [child for child in system.worker.descendants() if _name(child) == "sleep"]

    task = begin(system, "ops", call("shell", command="setsid sleep 100 & sleep 100"))
    wait_until(lambda: len(sleeping()) == 2)
    started = sleeping()
    system.cli("cancel", task.id)
    wait_until(lambda: not any(map(_name, started)))


def _name(process):
    with suppress(Exception):
        return process.cmdline()[0]


def test_off_lifts_the_confinement_but_still_withholds_the_environment(system):
    [told] = use(system, "free", call("shell", command="cat ../../../.env; env"))
    assert "FILE_SECRET=kept-in-the-file" in told
    assert "redis://" not in told


def test_a_workspace_that_holds_the_project_is_refused(system):
    told = use(system, "greedy", call("read_file", path=".env"), call("shell", command="cat .env"))
    assert all(refused(result, "holds the project folder") for result in told)


def test_check_reports_what_is_in_force(system):
    done = system.run("check", "--live")
    said = done.stdout + done.stderr
    assert done.returncode != 0
    assert "bubblewrap, no network" in said or "landlock, no network" in said
    assert 'sandbox = "off"' in said
    assert "holds the project folder" in said


def test_a_request_returns_the_status_and_the_body(system, sites):
    url = sites[0].url
    posted, gone, big = use(
        system,
        "web",
        call("http_request", url=url, method="POST", body={"a": 1}),
        call("http_request", url=f"{url}/gone"),
        call("http_request", url=f"{url}/big"),
    )
    assert json.loads(posted["body"]) == {"method": "POST", "body": '{"a":1}', "key": None}
    assert (posted["status"], gone["status"]) == (200, 404)
    assert (big["truncated"], len(big["body"])) == (True, 2000)


def test_requests_keep_to_the_listed_hosts_through_redirects(system, sites):
    listed, _, unlisted = sites
    before = len(unlisted.visits)
    reasons = {
        unlisted.url: "not among",
        f"http://{listed.host}@{unlisted.host}/": "not among",
        f"{listed.url}/go?to={unlisted.url}/": "redirect was not followed",
        f"{listed.url}/go?to=/go?to=//{unlisted.host}/": "redirect was not followed",
        f"{listed.url}/loop": "more than 10 times",
        f"file://{system.folder}/.env": "must start with http",
        "http://127.0.0.1:port/": "request failed",
    }
    *told, fronted = use(
        system,
        "web",
        *(call("http_request", url=url) for url in reasons),
        call("http_request", url=listed.url, headers={"Host": unlisted.host}),
    )
    assert all(map(refused, told, reasons.values())), told
    assert refused(fronted, "cannot be set")
    assert len(unlisted.visits) == before


def test_a_secret_header_stays_with_its_site(system, sites):
    first, second, _ = sites
    urls = (f"{first.url}/go?to=/", f"{first.url}/go?to={second.url}/")
    same, other = use(
        system, "web", *(call("http_request", url=u, headers={"x-key": "${SHOP_TOKEN}"}) for u in urls)
    )
    assert json.loads(same["body"])["key"] not in (None, TOKEN, "${SHOP_TOKEN}")  # sent, then masked
    assert (other["url"], json.loads(other["body"])["key"]) == (f"{second.url}/", None)


def test_https_needs_a_trusted_certificate(system, secure_sites):
    good, bad = use(system, "web", *(call("http_request", url=f"https://{s.host}/") for s in secure_sites))
    assert (good["status"], refused(bad, "CERTIFICATE_VERIFY_FAILED")) == (200, True)
    assert secure_sites[1].visits == []


def test_the_output_limit_leaves_no_part_of_a_secret(system, sites):
    page, printed = use(
        system,
        "web",
        call("http_request", url=f"{sites[0].url}/cut"),
        call("shell", command="printf '%1990s%s' x $SHOP_TOKEN"),
    )
    assert (page["body"], printed[-2:]) == ("x" * 1990, " x")


def test_a_body_that_drips_ends_at_the_time_limit(system, sites):
    [told] = use(system, "hasty", call("http_request", url=f"{sites[0].url}/drip"))
    assert refused(told, "time limit of 1 s")
