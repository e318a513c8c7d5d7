"""For pytest. Name it in your top conftest.py: `pytest_plugins = ["tickover.testing.plugin"]`."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from tickover.testing.system import System

_STARTED = pytest.StashKey[list[System]]()


@pytest.fixture
def start_system(request: pytest.FixtureRequest) -> Iterator[Callable[..., System]]:
    """Takes what `System` takes. Each system that it starts is closed when the test ends."""
    with ExitStack() as cleanup:

        def start(config: str, **options: Any) -> System:
            system = cleanup.enter_context(System(config, **options))
            request.node.stash.setdefault(_STARTED, []).append(system)
            return system

        yield start


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show the roles' logs with a failure, for systems from `start_system` and from fixtures of any scope."""
    report = yield
    if report.failed and report.when == "call":
        given = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, System)]
        for system in {*given, *item.stash.get(_STARTED, [])}:
            report.sections.append(("Tickover's logs", system.logs()))
    return report
