"""Puts a Python runner into the sandbox of runner/sandbox/, with leave to read its own packages."""

import contextlib
import ctypes
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from serving import Message

# Where the libraries lie that a Python package may need, with what those read as they start.
SYSTEM_PLACES = [
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/local/lib64"),
    *("/nix/store", "/opt/homebrew/Cellar", "/home/linuxbrew/.linuxbrew/Cellar"),
    *("/etc/ld.so.cache", "/dev/urandom", "/proc/self/maps"),
]


def places_of(package: str) -> Iterator[Path]:
    """An editable install lies outside sys.path, and links to further folders."""
    spec = importlib.util.find_spec(package)
    for folder in map(Path, (spec and spec.submodule_search_locations) or []):
        yield folder
        with contextlib.suppress(OSError):
            yield from [entry for entry in folder.iterdir() if entry.is_symlink()]


def places_of_code(packages: Iterable[str]) -> list[Path]:
    places = [*SYSTEM_PLACES, *sys.path, sys.pycache_prefix]
    places += [f"{prefix}/lib" for prefix in (sys.prefix, sys.base_prefix)]
    places += os.environ.get("LD_LIBRARY_PATH", "").split(":")
    paths = [Path(place) for place in places if place]
    paths += [path for package in packages for path in places_of(package)]
    # A stray colon in PYTHONPATH adds the current folder, which may be the user's whole home.
    home = Path(os.path.expanduser("~")).resolve()
    return [path for path in paths if not home.is_relative_to(path.resolve())]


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
