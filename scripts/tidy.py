"""Runs clang-tidy on the sources that have changed since they last passed.

usage: tidy.py BUILD_DIR STAMP_DIR

A stamp is a hash of the checks, the flags, and the contents of everything that is included. The
sources of a batch are first checked as one text, since parsing the headers is most of the work.
Some checks look only at the main file, so the text holds the sources and does not include them.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"  # unlike older releases, it spends no time on system headers

Entry = dict[str, str]  # of compile_commands.json


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def stamp_of(entry: Entry, build: Path, tool: str) -> str:
    words = shlex.split(entry["command"])
    dependencies = output_of("ninja", "-C", build, "-t", "deps", words[words.index("-o") + 1])
    stamp = hashlib.sha256((tool + entry["command"].replace(str(ROOT), "")).encode())
    for path in [ROOT / ".clang-tidy", entry["file"], *dependencies.splitlines()[1:]]:
        if name := str(path).strip():
            stamp.update(digest(build / name))
    return stamp.hexdigest()


def sources_of(entry: Entry, build: Path) -> list[Path]:
    """Empty for generated code and for a library's."""
    file = Path(entry["file"])
    if file.parent == build / "batches":
        return [ROOT / name for name in re.findall('"(.*)"', file.read_text())]
    is_ours = file.parent.is_relative_to(ROOT) and not file.is_relative_to(build)
    return [file] if is_ours else []


def warnings_in(file: Path, entry: Entry, folder: Path) -> str:
    words = shlex.split(entry["command"])
    flags = [*words[1 : words.index("-o")], "-iquote", str(folder)]
    command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(file), "--", *flags]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    return "" if result.returncode == 0 else result.stdout + result.stderr


def warnings_of(sources: list[Path], entry: Entry) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.write("".join(source.read_text() for source in sources))
        joined.flush()
        if not warnings_in(Path(joined.name), entry, sources[0].parent):
            return ""
    # One by one, for the right places.
    alone = "".join(warnings_in(source, entry, source.parent) for source in sources)
    if not alone:
        print(f"note: only as one text do the sources of {entry['file']} get a warning")
    return alone


def main(build: Path, stamps: Path) -> int:
    stamps.mkdir(parents=True, exist_ok=True)
    tool = output_of(TIDY, "--version").splitlines()[0]
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if sources_of(entry, build)]

    def passes(entry: Entry) -> bool:
        stamp = stamps / stamp_of(entry, build, tool)
        if not stamp.exists():
            if warnings := warnings_of(sources_of(entry, build), entry):
                print(warnings, flush=True)
                return False
            stamp.touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, entries)).count(False)
    print(f"clang-tidy: {len(entries) - failures} of {len(entries)} batches pass")
    return 1 if failures or not entries else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
