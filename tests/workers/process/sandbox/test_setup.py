"""Choosing a back end, a view and a workspace."""

import sys
from pathlib import Path

import httpx
import pytest

from tickover_store.model.errors import Refused
from tickover_workers.child.groups.http import _matches
from tickover_workers.child.tools.tool import ToolError
from tickover_workers.child.tools.workspace_paths import entry
from tickover_workers.process.sandbox import launch, view, workspaces
from tickover_workers.process.sandbox.inside import landlock
from tickover_workers.process.sandbox.policy import Limits, Policy


@pytest.fixture
def broken_bubblewrap(tmp_path, monkeypatch):
    """As in a container that forbids namespaces."""
    program = tmp_path / "bwrap"
    program.write_text("#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")


@pytest.mark.skipif(not landlock.version(), reason="needs Landlock")
def test_landlock_takes_over_where_bubblewrap_fails(broken_bubblewrap, tmp_path):
    finished = launch.run(Policy(tmp_path), ["echo", "hello"])
    assert (finished.backend, finished.output) == ("landlock", "hello\n")
    with pytest.raises(Refused, match="No permissions"):
        launch.run(Policy(tmp_path, "bubblewrap"), ["true"])


def test_without_either_nothing_runs_unless_the_operator_opts_out(broken_bubblewrap, tmp_path, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    with pytest.raises(Refused, match=r'No permissions.*landlock.*sandbox = "off"'):
        launch.run(Policy(tmp_path), ["touch", "ran"])
    assert not (tmp_path / "ran").exists()
    assert launch.run(Policy(tmp_path, "off"), ["touch", "ran"]).status == 0
    assert (tmp_path / "ran").exists()


def test_limits_hold_with_the_sandbox_off(tmp_path):
    crowd = ["sh", "-c", "for n in $(seq 12); do setsid sleep 30 & done; wait"]
    assert launch.run(Policy(tmp_path, "off", limits=Limits(processes=5)), crowd).stopped == "processes"
    assert launch.run(Policy(tmp_path, "off", limits=Limits(time=0.2)), ["sleep", "30"]).stopped == "time"


def test_a_project_within_a_readable_folder_is_cut_out_of_it(tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    for folder in ("library", "apps/project", "apps/neighbour"):
        (packages / folder).mkdir(parents=True)
    (packages / "shortcut").symlink_to("apps/project")
    monkeypatch.setattr(sys, "path", [*sys.path, str(packages)])
    readable = view.view((packages / "apps/project",)).readable
    found = {str(Path(path).relative_to(packages)) for path in readable if path.startswith(str(packages))}
    assert found == {"library", "apps/neighbour"}


@pytest.mark.parametrize("setting", [".", "..", ".tickover", ".tickover/workspaces", "link", "shop", "redis"])
def test_a_workspace_may_not_expose_the_worker(tmp_path, setting):
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "shop.py").touch()
    with pytest.raises(Refused, match="The workspace"):
        workspaces.prepare(tmp_path, setting, "ops", confined=True)


def test_a_folder_swapped_for_a_link_after_the_check_is_not_followed(tmp_path, monkeypatch):
    workspace = tmp_path / "work"
    workspace.mkdir()

    def resolve_then_swap(path):
        (workspace / "notes").symlink_to(tmp_path)
        return path

    monkeypatch.setattr("os.path.realpath", resolve_then_swap)
    with pytest.raises(ToolError), entry(workspace, "notes/.env"):
        pass


@pytest.mark.parametrize(
    ("listed", "url", "allowed"),
    [
        ("shop.test", "https://SHOP.test.:8443/", True),
        ("shop.test", "https://a.shop.test/", False),
        ("shop.test", "https://shop.test.other.test/", False),
        ("shop.test:80", "https://shop.test/", False),
        ("*.shop.test", "https://a.b.shop.test/", True),
        ("*.shop.test", "https://myshop.test/", False),
        ("bücher.test", "https://xn--bcher-kva.test/", True),
        ("[::1]:8080", "http://[::1]:8080/", True),
        ("::1", "http://[::1]:8080/", True),
        ("*", "https://shop.test/", False),
    ],
)
def test_how_hosts_are_matched(listed, url, allowed):
    parsed = httpx.URL(url)
    assert _matches(listed, parsed, parsed.port or 443) is allowed
