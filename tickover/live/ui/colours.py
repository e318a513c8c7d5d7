"""The view's colours. Text names the sixteen of a terminal, and this palette says what they look like."""

from rich.terminal_theme import TerminalTheme
from textual.theme import Theme

_HUES = [(242, 119, 122), (132, 204, 140), (236, 194, 108), (122, 162, 247), (192, 154, 240), (102, 204, 220)]

PALETTE = TerminalTheme(
    background=(17, 20, 27),
    foreground=(216, 221, 230),
    normal=[(17, 20, 27), *_HUES, (146, 155, 172)],
    bright=[(98, 107, 126), *_HUES, (236, 239, 244)],
)

THEME = Theme(
    name="tickover",
    primary="#66ccdc",
    foreground="#d8dde6",
    background="#11141b",
    surface="#181c26",
    panel="#202635",
    variables={"border": "#4f8f9f", "border-blurred": "#343c4f"},
)
