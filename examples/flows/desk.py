"""The function node and the runner that tickover.toml names."""

import re

DOUBLED = re.compile(r"\b(\w+) \1\b", re.IGNORECASE)


def measure(input, nodes):
    """Models count badly, so the editor is given the number."""
    return {"words": len(nodes["write"]["output"].split())}


async def proofread(input):
    yield {"type": "agent_start", "agent": "finder"}
    doubled = DOUBLED.findall(input)
    for word in doubled:
        yield {"type": "reasoning", "text": f"{word!r} is doubled. "}
    yield {"type": "agent_done", "output": doubled}

    yield {"type": "agent_start", "agent": "mender"}
    for line in input.splitlines(keepends=True):
        yield {"type": "agent_message", "text": DOUBLED.sub(r"\1", line)}
    yield {"type": "agent_done"}
