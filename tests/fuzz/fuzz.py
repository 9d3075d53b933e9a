"""Fuzzes the readers with libFuzzer, AddressSanitizer and UndefinedBehaviorSanitizer.

Run it through scripts/fuzz, which builds the fuzzer and collects the seeds. Each reader's corpus,
and any input that failed, are kept in the cache.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from export_cache import CACHE, ROOT, SHARED
from readers import READERS

SOUND_MODEL = ROOT / "tests/executorch/saved/releases/1.0/undelegated.pte"
SEPARATOR = b"<next file>"
LARGEST_INPUT = 32_000
SEED_FOLDERS = [
    *(CACHE / name for name in ("fuzz/files", "exports")),
    ROOT / "tests",
    SHARED / "coreml",
]


def seed_from(first, reader):
    names = [Path(name) for name in reader.files.split()]
    paths = [first]
    for name in names[1:]:
        beside = first.parent / os.path.relpath(name, names[0].parent)
        paths.append(first.with_suffix(name.suffix) if name.stem == "m" else beside)
    contents = [path.read_bytes() if is_small(path) else b"" for path in paths]
    return SEPARATOR.join(contents)


def is_small(path):
    return path.is_file() and path.stat().st_size < LARGEST_INPUT


def write_seeds(reader, corpus):
    corpus.mkdir(parents=True, exist_ok=True)
    for folder in SEED_FOLDERS:
        for pattern in reader.seeds.split():
            for first in filter(is_small, folder.rglob(pattern)):
                seed = seed_from(first, reader)
                (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def run_fuzzer(reader, *arguments):
    environment = os.environ | {
        "MODELWHY_FUZZ_FILES": " ".join(f"given/{name}" for name in reader.files.split()),
        "MODELWHY_FUZZ_CALLS": reader.calls.replace("{}", reader.argument),
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    limits = ["-timeout=20", "-rss_limit_mb=2048"]
    command = [ROOT / "build/sanitize/fuzz/modelwhy-fuzz", *limits, *arguments]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "given").mkdir()
        shutil.copy(SOUND_MODEL, Path(folder, "given/fixed.pte"))
        return subprocess.run(command, cwd=folder, env=environment, check=False).returncode == 0


def fuzz(name, minutes):
    corpus = CACHE / "fuzz" / name
    if not corpus.exists():
        write_seeds(READERS[name], corpus)
    return run_fuzzer(
        READERS[name],
        corpus,
        f"-max_total_time={round(minutes * 60)}",
        f"-max_len={LARGEST_INPUT}",
        f"-artifact_prefix={corpus}-",
        "-print_final_stats=1",
        "-close_fd_mask=2",
        "-entropic_scale_per_exec_time=1",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", default=READERS, help=" ".join(READERS))
    parser.add_argument("--minutes", type=float, default=20, help="for each reader")
    parser.add_argument("--replay", nargs="+", type=Path, help="inputs named READER-anything")
    options = parser.parse_args()
    if options.replay:
        passed = [
            run_fuzzer(READERS[path.name.split("-")[0]], path.resolve()) for path in options.replay
        ]
    else:
        passed = [fuzz(name, options.minutes) for name in options.readers]
    print(f"fuzzer: {sum(passed)} passed, {passed.count(False)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
