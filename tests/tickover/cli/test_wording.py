import json

import pytest

from tickover.terminal import wording
from tickover_store.model import event

CALL = {"id": "r", "question": None, "tool": "restart", "arguments": {"service": "web"}}
QUESTION = {"id": "r", "question": "Which one?", "tool": None, "arguments": None}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (
            {"decision": "approve", "by": "root", "request": CALL},
            'approved by root: restart {"service": "web"}',
        ),
        ({"decision": "answer", "text": "Web.", "request": QUESTION}, "answered: Which one? (Web.)"),
        ({"decision": "expired"}, "expired"),
    ],
)
def test_a_decision_says_who_decided_what(data, words):
    fields = {"type": "task.decided", "version": "1", "agent": "ops", "task": "t", "seq": "1"}
    assert wording.happened(event.parse("1-0", fields | {"data": json.dumps(data)})) == words
