"""Puts a Python runner into the sandbox of runner/sandbox/, with leave to read its own packages."""

import contextlib
import ctypes
import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from serving import Message

# Where the libraries lie that a Python package may need, with what those read as they start.
SYSTEM_PLACES = [
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"),
    *("/nix/store", "/opt/homebrew/Cellar", "/home/linuxbrew/.linuxbrew/Cellar"),
    *("/etc/ld.so.cache", "/dev/urandom", "/proc/self/maps"),
]


def folders_of(package: str) -> list[str]:
    """An editable install lies outside sys.path."""
    spec = importlib.util.find_spec(package)
    return list((spec and spec.submodule_search_locations) or [])


def links_in(folder: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return [entry.path for entry in entries if entry.is_symlink()]
    return []


def places_of_code(packages: Iterable[str]) -> list[Path]:
    folders = [*sys.path, *(folder for package in packages for folder in folders_of(package))]
    places = [*SYSTEM_PLACES, *folders, sys.pycache_prefix]
    places += [link for folder in folders for link in links_in(folder)]
    places += [f"{prefix}/lib" for prefix in (sys.prefix, sys.base_prefix)]
    places += os.environ.get("LD_LIBRARY_PATH", "").split(":")
    paths = [Path(place) for place in places if place]
    # A stray colon in PYTHONPATH adds the current folder, which may be the user's whole home.
    home = Path(os.path.expanduser("~")).resolve()
    return [path for path in paths if not home.is_relative_to(os.path.realpath(path))]


def confine(start: Message, packages: Iterable[str], files: Iterable[str] = ()) -> str:
    """Returns why there is no sandbox, or nothing. On Linux, call it before importing a package
    that starts threads: Landlock binds only those that start later."""
    readable = [os.fsencode(path) for path in [*places_of_code(packages), *map(Path, files)]]
    # PyTorch names its caches after the user, whom it would look up in /etc/passwd.
    os.environ.update(HOME=start["home"], TMPDIR=start["home"], USER="modelwhy")
    library = ctypes.CDLL(str(Path(sys.argv[0]).parent.parent / "modelwhy-sandbox.so"))
    library.modelwhy_confine.restype = ctypes.c_char_p
    reason: bytes | None = library.modelwhy_confine(
        (ctypes.c_char_p * (len(readable) + 1))(*readable),
        os.fsencode(start["home"]),
        ctypes.c_uint64(start["memory"]),
    )
    return reason.decode() if reason else ""
