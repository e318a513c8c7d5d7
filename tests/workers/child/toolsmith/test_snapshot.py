import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.paths import FIXTURES
from tickover_store.model.errors import Invalid
from tickover_workers.child.toolsmith import pages, records
from tickover_workers.child.toolsmith.snapshot import TextTool, ToolSnapshot

ZETT = FIXTURES / "zett"
PACKAGE = (ZETT / "format2-package.json").read_text()


def changed(tool=None, **fields):
    data = json.loads(PACKAGE)
    data["tools"][0].update(tool or {})
    return json.dumps(data | fields)


@pytest.mark.parametrize("name", ["format1", "format2-package", "text-unloaded-base"])
def test_zetts_files_are_saved_as_they_were(name, tmp_path):
    ToolSnapshot.load(ZETT / f"{name}.json").save(tmp_path / "copy.json")
    assert (tmp_path / "copy.json").read_bytes() == (ZETT / f"{name}.json").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding, tmp_path):
    data = PACKAGE.replace("\n", "\r\n").encode(encoding)
    (tmp_path / "tools.json").write_bytes(data)
    assert ToolSnapshot.load(tmp_path / "tools.json") == ToolSnapshot.from_json(data)
    assert ToolSnapshot.from_json(data).to_json() == PACKAGE


REFUSALS = {
    "formats 1 and 2": changed(format_version=3),
    "as numbers": changed(format_version=True),
    "format_version must be 2": changed(format_version=1),
    "history: there is no such field": changed(history=[]),
    "tools.0.key: there is no such field": changed({"key": "x"}),
    "more than once": changed(base_tools=["make_slug"]),
    "not one of its tools": changed(unloaded_tools=["absent"]),
    "toolsmith operation": changed({"name": "create_tool"}),
    "not a tool name": changed({"name": "x" * 65}),
    "guidelines": changed({"guidelines": []}),
    "must not be blank": changed({"files": {"a.py": " \n"}}),
    "at most 32": changed({"files": {f"m{n}.py": "x" for n in range(33)}}),
    "200000": changed({"files": {"a.py": "x" * 200_001}}),
    "leave that out": changed({"files": {"__init__.py": "x"}}),
    "512": changed(text_tools=[{"name": "t", "source": "x", "description": "d" * 513}]),
    "surrogate": changed({"source": "\ud800"}),
    "JSON object": "[]",
    "line 3": PACKAGE[:30],
    "64 levels": "[" * 100_000,
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_bad_snapshot_is_refused_with_its_cause(reason):
    with pytest.raises(Invalid, match=reason):
        ToolSnapshot.from_json(REFUSALS[reason])


@pytest.mark.parametrize(
    "path", ["/a.py", "../a.py", "a-b.py", "a.txt", "a.py\n", "a/b/c/d/e.py", "a" * 94 + ".py"]
)
def test_a_modules_path_is_made_of_identifiers(path):
    with pytest.raises(Invalid, match="path is relative"):
        ToolSnapshot.from_json(changed({"files": {path: "x"}}))


@pytest.mark.parametrize("parameters", [{"type": "array"}, {"properties": 5}])
def test_a_schema_that_would_break_every_request_is_not_stored(parameters):
    with pytest.raises(Invalid, match="parameters of make_slug"):
        records.changes(ToolSnapshot.from_json(changed({"parameters": parameters})))


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    file = tmp_path / "tools.json"
    file.write_text(PACKAGE)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Invalid, match="No space"):
        ToolSnapshot().save(file)
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], PACKAGE)


@settings(max_examples=50)
@given(st.text().filter(str.strip))
def test_any_text_survives_the_round_trip(text):
    snapshot = ToolSnapshot(text_tools=[TextTool(name="t", source=text, description="d")])
    assert ToolSnapshot.from_json(snapshot.to_json()) == snapshot


@settings(max_examples=40)
@given(st.text('a"\x01é\n', max_size=4), st.integers(1, 3000), st.integers(200, 4000))
def test_pages_are_bounded_and_join_to_the_whole(piece, times, max_chars):
    text, joined, offset = piece * times, "", 0
    while offset is not None:
        page = pages.of_text("t", "__init__.py", text, offset, max_chars)
        assert len(json.dumps(page, ensure_ascii=False)) <= 8000
        joined, offset = joined + page["content"], page["next_offset"]
    assert joined == text
