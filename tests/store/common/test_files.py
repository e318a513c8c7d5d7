import os
import stat

import pytest

from tickover_store.common import files
from tickover_store.model import limits
from tickover_store.model.errors import Invalid

TEXT = '{"name": "Zo\u00eb \u6771\u4eac"}\n'


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_encoding_and_line_end_reads_the_same(tmp_path, encoding, ending, mark):
    (tmp_path / "f").write_bytes((mark + TEXT.replace("\n", ending)).encode(encoding))
    assert files.read_text(tmp_path / "f") == TEXT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\r\n"a": "caf\xe9"}', "line 2: the byte 0xE9 is not UTF-8"),
        (TEXT.encode("utf-16")[:-1], "cut short"),
        (b"PK\x03\x04\x00\x00", "not text"),
        (b" \n", "is empty"),
        (b'{"a": 1,\n "b": }', "line 2, column 7"),
        ("{\u201ca\u201d: 1}".encode(), "curly quotes"),
        (b'{"a": NaN}', "NaN"),
        (b'{"a": 1e999}', "too large"),
        (b'{"a": 1, "a": 2}', "two values"),
        (b"[" * 65 + b"]" * 65, "limit of 64"),
        (b"[" * 1_000_000, "limit of 64"),
        (b"9" * 5000, "too large"),
        (b" " * (limits.FILE_BYTES + 1), "16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(Invalid, match=cause):
        files.read_json(tmp_path / "f")


def test_nesting_at_the_limit_is_allowed():
    assert files.parse_json("[" * 64 + "]" * 64, "input")


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(Invalid, match="gone: No such file"):
        files.read_text(tmp_path / "gone")
    with pytest.raises(Invalid, match="Is a directory"):
        files.write_atomic(tmp_path, "text")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "f").write_text("old")

    def write_half():
        with files.replacing(tmp_path / "f") as file:
            file.write(b"half")
            raise RuntimeError

    with pytest.raises(RuntimeError):
        write_half()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]


def test_a_write_keeps_permissions_and_follows_a_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    files.write_atomic(real, "old", mode=0o600)
    link.symlink_to(real)
    files.write_atomic(link, "new")
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode), link.is_symlink()) == ("new", 0o600, True)


def test_a_pipe_is_written_to_and_not_replaced():
    reading, writing = os.pipe()
    files.write_atomic(f"/dev/fd/{writing}", "text")
    assert os.read(reading, 10) == b"text"
    os.close(reading)
    os.close(writing)
