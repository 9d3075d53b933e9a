"""The reference models, whose recipes are kept outside the repository.

usage: corpus.py NAME...

Prints the path of each model, which is exported on first use.
"""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

from export_cache import CACHE, SHARED, code_in, made_once
from suites import SOURCES, suite_of

sys.dont_write_bytecode = True
sys.path.insert(0, str(SHARED / "corpus"))
exporter: Any = importlib.import_module("build")
sys.dont_write_bytecode = bool(sys.flags.dont_write_bytecode)


def built_by(script: Path, *names: str) -> Path:
    """The folder that a script of the corpus fills with these models, or with all of its own."""
    recipe = code_in(script, SHARED / "corpus/build.py", SHARED / "corpus/nets.py") + str(names)
    command = [sys.executable, f"-Xpycache_prefix={CACHE}/bytecode", str(script)]
    return made_once(
        "corpus",
        recipe,
        lambda folder: subprocess.run([*command, folder, *names], check=True, stdout=2),
    )


def path_of(name: str) -> Path:
    """A model of any set but the held-out one. NAME.inputs.npz lies beside it."""
    return built_by(SOURCES[suite_of(name)][0], name) / f"{name}.pte"


if __name__ == "__main__":
    print(*map(path_of, sys.argv[1:]), sep="\n")
