import random
import re

import pytest

from tests.paths import FIXTURES
from tickover.config.loading import load
from tickover_schedules.definitions.namespace import Definitions
from tickover_store.model import limits
from tickover_store.model.errors import Invalid

CLEAN = '''\
# Caf\u00e9 "settings"
namespace = "shop"

[models.default]
base_url = "http://localhost:1/v1"
name = "auto"

[agents.ops]
instructions = """
Keep the shop's #1 till online.
timeout = True
"""
network = true
tools = ["memory", "shell"]

[agents.ops.day]
at = "09:00"
'''


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "tickover.toml"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(file)

    return read


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "legacy bytes in a comment": CLEAN.encode("cp1252"),
    "capital boolean": CLEAN.replace("= true", "= True"),
    "curly quotes": re.sub(r'(?<!")"([^"\n]+)"', "\u201c\\1\u201d", CLEAN),
    "curly single quotes": CLEAN.replace('"auto"', "\u2018auto\u2019"),
    "curly triple quotes": CLEAN.replace('= """', "= \u201c\u201d\u201d").replace('"""', "\u201d" * 3),
    "no-break spaces": CLEAN.replace("name = ", "\u00a0name\u00a0=\u00a0"),
    "Markdown fence": f"```toml\n{CLEAN}```\n",
    "two files joined": CLEAN.replace("[agents.ops]", "\ufeff[agents.ops]"),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_file_reads_the_same_however_it_was_saved(read, how):
    assert read(SAVED[how]) == read(CLEAN)


def test_text_inside_quotes_is_never_mended(read):
    text = "Say \u201cTrue\u201d,\u00a0it\u2019s # no comment"
    for quoted in (f'"{text}"', f"'{text}'", f'"""{text}"""', f"'''{text}'''"):
        assert read(f"{CLEAN}prompt = {quoted}").agents["ops"].day.prompt == text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (CLEAN.replace("till", "caf\u00e9").encode("cp1252"), "line 10: the byte 0xE9 is not UTF-8"),
        (CLEAN + "every = 10m", "line 18, .*Text needs quotes"),
        (CLEAN + "wake = always", "line 18, .*Text needs quotes"),
        (CLEAN + "context = 4,000", "without commas"),
        (CLEAN + 'prompt = "See C:\\Users"', "single quotes"),
        (CLEAN + 'prompt = "Write\u201d\n', "curly quotes"),
        (CLEAN + 'prompt = "Write\nmore"', "Close the quotes"),
        (CLEAN + 'at = "10:00"', "only once"),
        (CLEAN + "prompt: hello", "key = "),
        (CLEAN + "promt = 'x'", r"line 18: agents\.ops\.day\.promt: Unknown key\. Did you mean 'prompt'"),
        (CLEAN.replace("network = true", "timeout = 'soon'"), r"line 13: agents\.ops\.timeout"),
        (CLEAN.replace('name = "auto"', ""), r"line 4: models\.default\.name: This key is required"),
        ('folder = "/"\n' + CLEAN, "line 1: folder: Unknown key"),
        (CLEAN + '[flows.f]\nkind = "sop"\nfile = "gone.json"', r"line 20: flows\.f\.file: Cannot read"),
        (CLEAN + "#" * limits.FILE_BYTES, "16 MiB"),
        ("a = " + "[" * 65 + "]" * 65, "limit of 64"),
        ("a = " + "[" * 500_000, "limit of 64"),
        ("a." * 500_000 + "a = 1", "limit of 64"),
        ("a = " + "9" * 5000, "too many digits"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_a_bad_file_is_refused_with_its_line_and_cause(read, content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content)


def test_problems_are_listed_together_in_the_order_of_the_file(read):
    with pytest.raises(Invalid, match=r"2 problems:\n  line 13: agents.ops.network.*\n  line 19: clock.day"):
        read(CLEAN.replace("= true", "= 7") + '[clock]\nday = "long"')


def test_a_damaged_file_either_loads_or_is_refused_in_words(read):
    chance = random.Random(5)
    pieces = [*"\"'[]{}=.,#\n\\ 0\u201c\u201d\u2018\u2028", '"""', "true", "${k}"]
    outcomes = set()
    for _ in range(400):
        at = chance.randrange(len(CLEAN))
        try:
            outcomes.add(type(read(CLEAN[:at] + chance.choice(pieces) + CLEAN[at + chance.randrange(9) :])))
        except Invalid:
            outcomes.add(Invalid)
    assert outcomes == {Definitions, Invalid}


def test_only_the_embedded_server_has_an_archive_by_default(read, tmp_path):
    assert read(CLEAN).store.archive is None
    assert load(tmp_path / "tickover.toml", embedded=True).store.archive == ".tickover/archive"


def test_a_file_with_every_kind_of_table_survives_the_store():
    file = FIXTURES / "tickover.toml"
    definitions = load(file)
    assert definitions.folder == str(file.parent)
    assert Definitions.model_validate_json(definitions.model_dump_json()) == definitions
