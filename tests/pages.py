"""The Markdown pages of the project, and the code blocks in them."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

from tests.paths import ROOT

DOCS = ROOT / "docs"
PAGES = sorted([ROOT / "README.md", *DOCS.rglob("*.md"), *(ROOT / "examples").rglob("*.md")])
FENCE = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    place: str
    language: str
    text: str


def blocks(page: Path) -> list[Block]:
    text = page.read_text()
    lines = {match: text.count("\n", 0, match.start()) + 1 for match in FENCE.finditer(text)}
    name = page.relative_to(ROOT)
    return [Block(f"{name}:{line}", match[1], textwrap.dedent(match[2])) for match, line in lines.items()]
