"""A script that installs conda-forge's Valkey: `fetch.py PREFIX DOWNLOADS`."""

import asyncio
import os
import sys
from pathlib import Path


async def fetch(prefix: Path, downloads: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    records = await solve(
        ["conda-forge"],
        ["valkey-server >=8"],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, downloads / "packages", execute_link_scripts=False, show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(fetch(Path(sys.argv[1]), Path(sys.argv[2])))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # an orderly exit can crash in rattler's threads
