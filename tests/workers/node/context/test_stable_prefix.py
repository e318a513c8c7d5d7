import pytest

from tickover_store.agents import memory
from tickover_workers.node.context.prompt import PromptBuilder


def marked(messages):
    stable = [message for message in messages if message.stable]
    assert stable == messages[: len(stable)]
    return stable


@pytest.fixture
def desk(desk):
    """With more memory than fits, so that how it is cut matters."""
    for number in range(200):
        memory.remember(desk.store, "ops", f"note-{number}", "The porter has the key. " * 8)
    desk.result("Audit.")
    desk.tick("hour", "A digest.")
    desk.tick("day", "A report.")
    return desk


def test_tasks_repeat_the_instructions_and_the_slow_context(desk):
    first = marked(desk.told("First."))
    assert [message.role for message in first] == ["system", "user"]
    assert all(text in first[1].content for text in ("porter", "more: id memory", "A digest.", "A report."))
    desk.failure("Rotate the keys.", "The vault is sealed.")
    for number in range(12):
        assert marked(desk.told(f"Task {number}. " * 30 * number or "Short.")) == first


def test_ticks_repeat_them_while_signals_and_results_come_and_go(desk):
    first = marked(desk.preview("minute").messages)
    for number in range(12):
        desk.signal(f"Sensor {number} is offline. " * (number + 1))
        assert marked(desk.preview("minute").messages) == first
        desk.tick("minute", "Noted. " * 20)


def test_memory_gives_way_to_a_flood_of_signals(desk):
    for number in range(200):
        desk.signal(f"Sensor {number} is offline.")
    preview = desk.preview("minute")
    assert len(preview.messages[-1].content) > 0.55 * 3 * preview.budget
    assert preview.tokens <= preview.budget


def test_only_the_clock_changes_overnight(desk):
    desk.result("Count the orders.")
    desk.signal("A door opened.")
    draft = PromptBuilder(desk.catalog.definitions(), desk.catalog.agent("ops"), "minute")
    past = draft.read(desk.store, "ops", None)
    today, tomorrow = (draft.write(past.model_copy(update={"now": past.now + ms})) for ms in (0, 86_400_000))
    assert today.messages[:-1] == tomorrow.messages[:-1]
    assert today.messages[-1] != tomorrow.messages[-1]
