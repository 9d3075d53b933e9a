"""Makes the Python environment of litert-torch, whose PyTorch is not ExecuTorch's.

usage: litert_environment.py

Prints the path of its interpreter. It lies in the cache, and is made again when its requirements
change.
"""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

from export_cache import CACHE

REQUIREMENTS = Path(__file__).with_name("requirements-litert.txt")
FOLDER = CACHE / "litert-venv"


def pins() -> str:
    return " ".join(line for line in REQUIREMENTS.read_text().splitlines() if line[:1] != "#")


def python() -> Path:
    interpreter, installed = FOLDER / "bin/python", FOLDER / "pins"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FOLDER.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.read_text() != pins():
            print("Installing litert-torch", file=sys.stderr)
            shutil.rmtree(FOLDER, ignore_errors=True)
            uv = [sys.executable, "-m", "uv", "--quiet"]
            subprocess.run([*uv, "venv", "--python", sys.executable, FOLDER], check=True)
            install = ["pip", "install", "--python", str(interpreter), "-r", str(REQUIREMENTS)]
            subprocess.run([*uv, *install], check=True)
            installed.write_text(pins())
    return interpreter


if __name__ == "__main__":
    print(python())
