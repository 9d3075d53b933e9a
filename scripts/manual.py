"""Writes the parts of the manual that come from the program or from saved benchmark results.

usage: manual.py MODELWHY [--check]

With --check it writes nothing, and fails if any is out of date.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "benchmarks"))
import published  # noqa: E402

MARKED = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def generated(modelwhy: str) -> dict[str, str]:
    passages = published.passages()
    files = {
        "docs/commands.md": subprocess.check_output([modelwhy, "--help-markdown"], text=True),
        "docs/findings.md": subprocess.check_output([modelwhy, "rules", "--markdown"], text=True),
        "docs/speedup.svg": published.chart(),
    }
    for name in "README.md", "docs/benchmarks.md":
        text = (ROOT / name).read_text()
        files[name] = MARKED.sub(lambda mark: f"{mark[1]}\n{passages[mark[2]]}\n\n{mark[3]}", text)
    return files


def main(modelwhy: str, *flags: str) -> None:
    for name, text in generated(modelwhy).items():
        if "--check" not in flags:
            (ROOT / name).write_text(text)
        elif (ROOT / name).read_text() != text:
            sys.exit(f"{name} is out of date; run scripts/docs")


if __name__ == "__main__":
    main(*sys.argv[1:])
