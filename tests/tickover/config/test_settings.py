import os

import pytest

from tickover import Client
from tickover.config.env import read_env
from tickover.config.loading import load
from tickover.config.settings import locate
from tickover.operations import connect
from tickover_store.model.errors import Invalid


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": os.environ["PATH"]})
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_environment_outranks_the_env_file_which_outranks_the_file(folder):
    assert locate().namespace == "tickover"
    (folder / "tickover.toml").write_text("namespace = 'file'")
    assert locate().namespace == "file"
    (folder / ".env").write_text("TICKOVER_NAMESPACE=dotenv")
    assert locate().namespace == "dotenv"
    os.environ["TICKOVER_NAMESPACE"] = "environment"
    assert locate().namespace == "environment"


@pytest.mark.parametrize("find", [connect, lambda: load(locate().file)], ids=["store", "definitions"])
def test_a_file_in_a_folder_above_is_pointed_out_but_not_used(folder, monkeypatch, find):
    (folder / "tickover.toml").write_text("namespace = 'above'")
    (folder / "alerts").mkdir()
    monkeypatch.chdir(folder / "alerts")
    with pytest.raises(Invalid) as caught:
        find()
    assert f"There is one in {folder}: run the command there" in str(caught.value)
    assert list((folder / "alerts").iterdir()) == []


@pytest.mark.parametrize("named", ["shop", "shop/tickover.toml"])
def test_the_env_file_is_the_one_beside_the_named_file(folder, named):
    (folder / "shop").mkdir()
    (folder / "shop" / ".env").write_text("TICKOVER_TOKEN=hush")
    os.environ["TICKOVER_CONFIG"] = named
    settings = locate()
    assert (settings.file, settings.token) == (folder / "shop" / "tickover.toml", "hush")
    assert "hush" not in repr(settings)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_mistake_elsewhere_in_the_file_does_not_hide_the_namespace(folder, encoding):
    (folder / "tickover.toml").write_bytes('namespace = "shop" # caf\u00e9\r\n[agents\r\n'.encode(encoding))
    assert locate().namespace == "shop"


def test_a_namespace_that_would_break_keys_is_refused():
    os.environ["TICKOVER_NAMESPACE"] = "a}b"
    with pytest.raises(Invalid, match="TICKOVER_NAMESPACE"):
        locate()


def test_no_server_is_started_in_a_folder_that_has_no_file(folder):
    with pytest.raises(Invalid, match="tickover init"):
        connect()
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfTICKOVER_TOKEN=a b\r\n",
        "TICKOVER_TOKEN=a b\r\n".encode("utf-16"),
        b"# caf\xe9\nexport TICKOVER_TOKEN = 'a b' # note",
        "TICKOVER_TOKEN=\u201ca b\u201d".encode(),
        "TICKOVER_TOKEN\u00a0=\u00a0a b".encode(),
        b"tickover_token=a b  \n\n",
        b'FIRST=a\nTICKOVER_TOKEN="${FIRST} b"',
    ],
)
def test_the_env_file_reads_the_same_however_it_was_saved(folder, content):
    (folder / ".env").write_bytes(content)
    assert locate().token == "a b"


def test_single_quotes_keep_a_value_as_it_is(folder):
    (folder / ".env").write_text("KEY='${x}#1'")
    assert read_env(folder / ".env") == {"KEY": "${x}#1"}


@pytest.mark.parametrize(
    "line", [b"KEY: hush", b'KEY="hush', b"set KEY=hush", b"$env:KEY=hush", b"KEY=hush\xe9"]
)
def test_a_bad_line_in_the_env_file_is_named_but_not_shown(folder, line):
    (folder / ".env").write_bytes(b"A=1\n\n" + line)
    with pytest.raises(Invalid, match="line 3") as caught:
        locate()
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("mistake", ["", "[agents\n", "oops\n"])
@pytest.mark.parametrize(
    ("text", "namespace"),
    [
        ('agents.a.instructions = """\nnamespace = "staging"\n"""\n', "tickover"),
        ("agents.a.instructions = '''\n[bakery]\nnamespace = 'no'\n'''\nnamespace = 'shop'\n", "shop"),
        ('# namespace = "old"\n[agents.a]\nnamespace = "inner"\n', "tickover"),
        ('"namespace" = \u201cshop\u201d\n', "shop"),
    ],
)
def test_only_the_top_level_key_names_the_namespace(folder, text, namespace, mistake):
    (folder / "tickover.toml").write_text(text + mistake)
    assert locate().namespace == namespace


def test_a_client_reads_the_env_file_without_changing_its_callers_environment(folder):
    (folder / ".env").write_text("TICKOVER_NAMESPACE=shop\nTICKOVER_ACTOR=ci\nDATABASE_URL=ours")
    store = Client("redis://127.0.0.1:9")._store
    assert (store.namespace, store.actor.name, "DATABASE_URL" in os.environ) == ("shop", "ci", False)
