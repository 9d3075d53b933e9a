"""Checks that the includes of src/ point one way, and that passes read ops through typed views."""

import re
import sys
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"
# A folder may include itself, and those before it.
LAYERS = """base ir evaluate profile formats backends analysis traces target cost size device
    rewrite passes llm fit rules verify quantize tune budget tasks report cli""".split()  # noqa: SIM905

UNTYPED = re.compile(
    r"""(type|name)(\ [=!]=\ |\.(starts|ends)_with\()"  # an op's name against a string
    | \binputs(\[|\.at\()\d                          # an operand by number
    | (\.|->)(attr|find|input|integer|ints|number)\("  # an argument by name""",
    re.VERBOSE,
)


def untyped_in(path: Path) -> list[str]:
    if not path.is_relative_to(SOURCES / "passes") or path.parent.name == "coreml":
        return []
    return [
        f"{path}:{number}: use a view of ir/ops/"
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if UNTYPED.search(line)
    ]


def faults_in(path: Path) -> list[str]:
    layer = path.relative_to(SOURCES).parts[0]
    if layer not in LAYERS:
        return [f"{path}: its folder is not in scripts/layers.py"]
    above = LAYERS[LAYERS.index(layer) + 1 :]
    included = re.findall(r'^#include "((\w+)/.*)"', path.read_text(), re.MULTILINE)
    return [f"{path}: {layer}/ may not include {name}" for name, of in included if of in above]


if __name__ == "__main__":
    paths = sorted(path for path in SOURCES.rglob("*") if path.suffix in (".h", ".cpp"))
    faults = [fault for path in paths for fault in faults_in(path) + untyped_in(path)]
    sys.exit("\n".join(faults) or None)
