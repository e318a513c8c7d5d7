import shutil
from pathlib import Path

import pytest

from tickover_workers.process.forkserver import ForkServer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operator")
    shutil.copy(Path(__file__).with_name("jobs.py"), folder)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    server = ForkServer(folder, modules=["jobs"])
    yield server
    server.close()


@pytest.fixture
def make_server():
    servers = []

    def make(*arguments, **options):
        servers.append(ForkServer(*arguments, **options))
        return servers[-1]

    yield make
    for server in servers:
        server.close()
