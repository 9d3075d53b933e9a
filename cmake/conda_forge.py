"""Installs conda-forge's packages into a folder, with their licences in its licenses/.

usage: conda_forge.py PINS FOLDER

A line of PINS is a conda spec, such as `fmt=12.2.0`. After `PLATFORM: ` it names one package of
that platform, without its dependencies. MODELWHY_CONDA_CHANNEL may name a mirror of the channel.
"""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import rattler

CHANNEL = os.environ.get("MODELWHY_CONDA_CHANNEL", "conda-forge")
# Left out unless PINS names them, so that a build uses the compiler's own, as a wheel will.
GCC_RUNTIME = re.compile(r"lib(gcc|stdcxx|gomp)(-ng)?|_(libgcc|openmp)_mutex")


async def packages_for(pins: list[str], gateway: rattler.Gateway) -> list[rattler.RepoDataRecord]:
    specs = [pin for pin in pins if ": " not in pin]
    machine = rattler.VirtualPackage.detect()
    solved = await rattler.solve([CHANNEL], specs, gateway, virtual_packages=machine)
    packages = [
        package
        for package in solved
        if package.name.normalized in specs or not GCC_RUNTIME.fullmatch(package.name.normalized)
    ]
    for platform, spec in (pin.split(": ") for pin in pins if pin not in specs):
        found = await gateway.query([CHANNEL], [platform, "noarch"], [spec], recursive=False)
        builds = [package for subdir in found for package in subdir]
        if not builds:
            raise LookupError(f"there is no {spec} for {platform}")
        packages.append(max(builds, key=lambda package: package.build_number))
    return packages


def copy_licenses(unpacked: Path, folder: Path) -> None:
    folder.mkdir()
    for texts in unpacked.glob("*/info/licenses"):
        name = texts.parents[1].name.rsplit("-", 2)[0]  # NAME-VERSION-BUILD
        files = sorted(file for file in texts.rglob("*") if file.is_file())
        (folder / f"{name}.txt").write_bytes(b"\n".join(map(Path.read_bytes, files)))


async def install(pins: list[str], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as downloads:
        packages = await packages_for(pins, rattler.Gateway(cache_dir=Path(downloads, "index")))
        unpacked = Path(downloads, "packages")
        await rattler.install(packages, folder, cache_dir=unpacked, show_progress=False)
        copy_licenses(unpacked, Path(downloads, "licenses"))
        Path(downloads, "licenses").rename(folder / "licenses")  # marks the install as finished


def main(pins: str, folder: str) -> None:
    lines = (line.partition("#")[0].strip() for line in Path(pins).read_text().splitlines())
    try:
        asyncio.run(install([line for line in lines if line], Path(folder)))
    except Exception as error:  # rattler's have no common base
        sys.exit(f"{CHANNEL}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
