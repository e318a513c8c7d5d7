import re
from pathlib import Path

import pytest

import tickover_store

ROOT = Path(tickover_store.__file__).parent
SCRIPTS = sorted(path for path in ROOT.rglob("*.lua") if path.parent.name != "lib")


@pytest.fixture(params=SCRIPTS, ids=lambda path: path.stem)
def script(request):
    return request.param


def test_a_script_says_what_it_takes_changes_and_returns(script):
    source = script.read_text()
    header = re.match(r"-- .+?\n-- Takes: (.+?)\n-- Changes: .+?\n-- Returns: ", source, re.DOTALL)
    assert header
    assert set(re.findall(r"\bargs\.(\w+)", source)) <= set(re.findall(r"\w+", header[1]))


def test_a_script_lies_beside_its_wrapper(script):
    name = script.relative_to(ROOT).with_suffix("")
    assert any(f'"{name}"' in module.read_text() for module in script.parent.glob("*.py"))
