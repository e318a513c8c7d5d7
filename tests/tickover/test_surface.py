from tests import surface


def test_nothing_public_has_been_removed_or_changed():
    """Additions pass. Pin them with `python -m tests.surface`."""
    pinned = surface.pinned()
    assert {line.split()[0] for line in pinned} == {
        "python",
        "command",
        "http",
        "file",
        "json",
        "celery",
        "tool",
    }
    assert sorted(pinned - surface.promises()) == []
