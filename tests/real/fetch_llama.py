"""Installs conda-forge's llama.cpp, built for the CPU: `python fetch_llama.py PREFIX`."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import rattler


async def main(prefix: Path) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        index = rattler.Gateway(cache_dir=Path(scratch, "index"))
        machine = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], ["llama.cpp * cpu*"], index, virtual_packages=machine)
        await rattler.install(packages, prefix, Path(scratch, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
    os._exit(0)  # rattler's threads can crash an orderly exit
