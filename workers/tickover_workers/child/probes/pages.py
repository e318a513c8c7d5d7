"""The text of an HTML page as a reader sees it, one block to a line."""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborNode

_UNSEEN = {"script", "style", "template", "noscript", "iframe", "noembed", "noframes", "datalist", "desc"}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "dialog", "div", "dl"),
    *("dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main"),
    *("nav", "ol", "option", "p", "pre", "section", "summary", "table", "textarea", "title", "tr", "ul"),
}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_AROUND = {
    **dict.fromkeys(_BLOCKS, ("\n", "\n")),
    **dict.fromkeys(_HEADINGS, ("\n# ", "\n")),
    **dict.fromkeys(("td", "th"), ("", " | ")),
    **dict.fromkeys(("del", "s", "strike"), (" ~~", "~~ ")),  # an old price must not pass for the new one
    **dict.fromkeys(("button", "input", "label"), (" ", " ")),
    "sup": ("^", ""),
}
_VALUE_ATTRIBUTES = {"meta": "content", "link": "href", "img": "src", "input": "value"}
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def visible_text(elements: Iterable[LexborNode]) -> str:
    """Of these elements, which are in document order. One that lies within another is read once."""
    read: set[int] = set()
    parts = []
    for element in elements:
        if element.mem_id not in read:
            parts += ["\n", "(hidden) " if _is_hidden(element) else ""]
            if attribute := _VALUE_ATTRIBUTES.get(element.tag or ""):
                parts.append(element.attributes.get(attribute) or "")
            parts.extend(_pieces(element, read))
    lines = (" ".join(line.split()).strip("| ") for line in "".join(parts).split("\n"))
    return "\n".join(line for line in lines if line not in ("", "#"))


def _pieces(root: LexborNode, read: set[int]) -> Iterator[str]:
    """It keeps a stack of its own, since a page may be nested deeper than Python may recurse."""
    stack = [(root.first_child, "", root.tag == "pre")]
    while stack:
        node, closing, preformatted = stack.pop()
        if node is None:
            yield closing
            continue
        stack.append((node.next, closing, preformatted))
        if node.is_text_node:
            text = node.text_content or ""
            yield text if preformatted else text.replace("\n", " ")
        elif node.is_element_node and (tag := node.tag or "") not in _UNSEEN and not _is_hidden(node):
            read.add(node.mem_id)
            before, after = _AROUND.get(tag, ("", ""))
            yield before
            if tag == "input" and node.attributes.get("type") in ("submit", "button"):
                yield node.attributes.get("value") or ""
            stack.append((node.first_child, after, preformatted or tag == "pre"))


def _is_hidden(element: LexborNode) -> bool:
    attributes = element.attributes
    # Scripts show these once they have loaded: a page that avoids flicker, and a part that React streams.
    if element.tag in ("html", "body") or (attributes.get("id") or "").startswith("S:"):
        return False
    return (
        "hidden" in attributes
        or (element.tag == "dialog" and "open" not in attributes)
        or bool(_HIDING_STYLE.search(attributes.get("style") or ""))
    )
