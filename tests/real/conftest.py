"""A real model: the server that the environment names, or else SmolLM2 under llama.cpp."""

import os
from collections.abc import Iterator

import pytest

from tests.real import llama


@pytest.fixture(scope="session")
def real_model(tmp_path_factory: pytest.TempPathFactory) -> Iterator[dict[str, object]]:
    """The keys of a `[models.*]` table."""
    if url := os.environ.get("TICKOVER_MODEL_URL"):
        key = {"api_key_env": "TICKOVER_MODEL_KEY"} if "TICKOVER_MODEL_KEY" in os.environ else {}
        yield {"base_url": url, "name": os.environ["TICKOVER_MODEL"], **key}
        return
    with llama.serving(tmp_path_factory.mktemp("llama")) as table:
        yield table
