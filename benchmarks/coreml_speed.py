"""Times `modelwhy explain` against coremltools' loading of the same package into MIL, in turns.

usage: coreml_speed.py MODELWHY MODEL.mlpackage

Each is timed as a whole process. Most of coremltools' time is its import, which brings in PyTorch
if that is installed, so the load alone is given too.
"""

import sys
from statistics import median

from processes import run

TURNS = 11
CALLS_PER_TURN = 15

LOAD = """
import sys, time
import coremltools as ct
from coremltools.converters.mil.frontend.milproto.load import load

start = time.perf_counter()
model = ct.models.MLModel(sys.argv[1], skip_model_load=True)
spec = model.get_spec()
load(spec, spec.specificationVersion, model.weights_dir)
print(time.perf_counter() - start)
"""


def main(modelwhy: str, package: str) -> None:
    ratios: dict[str, list[float]] = {"whole process": [], "load alone": []}
    for _ in range(TURNS):
        ours = [run(modelwhy, "explain", package) for _ in range(CALLS_PER_TURN)]
        theirs = run(sys.executable, "-c", LOAD, package)
        our_seconds = median(call.seconds for call in ours)
        load_seconds = float(theirs.output)
        ratios["whole process"].append(theirs.seconds / our_seconds)
        ratios["load alone"].append(load_seconds / our_seconds)
        print(
            f"modelwhy {our_seconds * 1000:.0f} ms, {max(call.peak_mb for call in ours):.0f} MB; "
            f"coremltools {theirs.seconds:.1f} s (load {load_seconds:.1f}), {theirs.peak_mb:.0f} MB"
        )
    for name, found in ratios.items():
        print(f"{name}: {median(found):.0f} times faster ({min(found):.0f} to {max(found):.0f})")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
