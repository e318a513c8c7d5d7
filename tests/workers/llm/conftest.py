import pytest

from tests.providers.server import KEY


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", KEY)
