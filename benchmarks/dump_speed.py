"""Times `modelwhy ops` against ExecuTorch's Inspector on an ETDump of 100 calls, in turns.

usage: dump_speed.py MODELWHY MODEL.pte

The model's inputs are in MODEL.inputs.npz. modelwhy is timed as a whole process, with and without
the model. The Inspector is timed from its construction to its data frame, without its imports.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from processes import run

TURNS = 3
CALLS_PER_TURN = 9

RECORD = """
import sys, numpy, torch
from executorch.runtime import Runtime

model, inputs, dump = sys.argv[1:]
program = Runtime.get().load_program(model, enable_etdump=True)
method = program.load_method("forward")
tensors = [torch.from_numpy(array) for array in numpy.load(inputs).values()]
for _ in range(100):
    method.execute(tensors[: method.metadata.num_inputs()])
program.write_etdump_result_to_file(dump, dump + ".tensors")
"""

INSPECT = """
import sys, time
from executorch.devtools import Inspector

start = time.perf_counter()
Inspector(etdump_path=sys.argv[1]).to_dataframe()
print(time.perf_counter() - start)
"""


def main(modelwhy: str, model: str, dump: Path) -> None:
    run(sys.executable, "-c", RECORD, model, str(Path(model).with_suffix(".inputs.npz")), str(dump))
    print(f"The dump has {dump.stat().st_size / 1e6:.0f} MB.")
    commands = {"alone": [str(dump)], "with the model": [str(dump), model]}
    ratios: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(TURNS):
        theirs = run(sys.executable, "-c", INSPECT, str(dump))
        print(f"Inspector {float(theirs.output):.1f} s, {theirs.peak_mb:.0f} MB")
        for name, files in commands.items():
            ours = [run(modelwhy, "ops", *files) for _ in range(CALLS_PER_TURN)]
            seconds = median(call.seconds for call in ours)
            ratios[name].append(float(theirs.output) / seconds)
            print(f"  {name}: {seconds * 1000:.0f} ms, {max(call.peak_mb for call in ours):.0f} MB")
    for name, found in ratios.items():
        print(f"{name}: {median(found):.0f} times faster ({min(found):.0f} to {max(found):.0f})")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], Path(folder, "etdump"))
