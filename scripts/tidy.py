"""Runs clang-tidy on each source file that has changed since it last passed.

usage: tidy.py BUILD_DIR STAMP_DIR

A file's stamp is a hash of the checks, its flags, and the contents of everything it includes.
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"  # unlike older releases, it spends no time on system headers


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def stamp_of(entry: dict[str, str], build: Path, tool: str) -> str:
    words = entry["command"].split()
    dependencies = output_of("ninja", "-C", build, "-t", "deps", words[words.index("-o") + 1])
    stamp = hashlib.sha256((tool + entry["command"].replace(str(ROOT), "")).encode())
    for path in [ROOT / ".clang-tidy", entry["file"], *dependencies.splitlines()[1:]]:
        if name := str(path).strip():
            stamp.update(digest(build / name))
    return stamp.hexdigest()


def main(build: Path, stamps: Path) -> int:
    stamps.mkdir(parents=True, exist_ok=True)
    tool = output_of(TIDY, "--version").splitlines()[0]
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if build not in Path(entry["file"]).parents]
    pending = {entry["file"]: stamps / stamp_of(entry, build, tool) for entry in entries}

    def passes(file: str) -> bool:
        if pending[file].exists():
            return True
        command = [TIDY, "--quiet", "-p", str(build), file]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        if result.returncode == 0:
            pending[file].touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, pending)).count(False)
    print(f"clang-tidy: {len(pending) - failures} of {len(pending)} files pass")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
