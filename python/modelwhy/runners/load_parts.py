"""Loads each package in this folder on a Mac, and says which hang or fail.

usage: python load_parts.py [SECONDS [COMPUTE_UNITS]]

The defaults are 60 and ALL. It needs coremltools, and nothing else.
"""

import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

LOAD = """
import sys, coremltools as ct
compiled = ct.models.utils.compile_model(sys.argv[1], sys.argv[2])
print("compiled", flush=True)
ct.models.CompiledMLModel(compiled, compute_units=ct.ComputeUnit[sys.argv[3]])
"""


def trouble_with(package: Path, seconds: float, units: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", LOAD, str(package), f"{folder}/model.mlmodelc", units]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
            assert child.stdout
            # The import is not part of the load.
            lines = list(itertools.takewhile(b"compiled\n".__ne__, child.stdout))
            try:
                lines += child.communicate(timeout=seconds)[0].splitlines()
            except subprocess.TimeoutExpired:
                child.kill()
                return f"did not load in {seconds:g} s"
    return (
        f"failed: {b''.join(lines[-1:]).decode(errors='replace').strip()!r}"
        if child.returncode
        else ""
    )


def main(seconds: str = "60", units: str = "ALL") -> int:
    packages = sorted(Path(__file__).parent.glob("*.mlpackage"))
    troubles = []
    for package in packages:
        troubles.append(trouble_with(package, float(seconds), units))
        print(package.name, troubles[-1] or "loads", flush=True)
    if any(troubles):
        print("Give one of those that do not load to `modelwhy bisect`, to narrow it down.")
    else:
        print("Each loads alone. The cause lies in several together, or in the model's size.")
    return any(troubles)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
