"""Sets quantized repairs beside the makers' own quantizers: error, size and time.

usage: quantized.py MODELWHY [NAME...] [--save] [-- FLAGS OF FIX]

Errors are against the fp32 export, on samples that no quantizer saw, and computed here with NumPy.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import real_samples
from contest import FULL, Outcome, rounded, take_turns
from processes import run
from quantized_peers import CASES, made_by, samples_of, stock
from real_samples import Calls
from runtime_process import RuntimeProcess
from runtimes import LOADERS
from scipy.special import log_softmax

RESULTS = Path(__file__).parent / "results/quantized.json"
RUNTIMES = {"nncf": "openvino", "onnxruntime": "onnx"}
SUFFIXES = {"executorch": "*.pte", "openvino": "*.bin", "onnx": "*.onnx"}


def outputs_of(runtime: str, model: Path, calls: Calls) -> Any:
    """A loader's call reads the arrays that it was given, so those are filled anew."""
    inputs = [array.copy() for array in calls[0]]
    execute = LOADERS[runtime](model, inputs)
    outputs = []
    for call in calls:
        for slot, array in zip(inputs, call, strict=True):
            slot[...] = array
        outputs.append(np.array(execute()[0], np.float32))
    return np.concatenate(outputs)


def errors_of(expected: Any, actual: Any, has_scores: bool) -> dict[str, float]:
    noise = np.square(actual - expected).sum(dtype=float) / np.square(expected).sum(dtype=float)
    errors = {"error": rounded(noise**0.5)}
    if has_scores:
        p, q = log_softmax(expected, axis=-1), log_softmax(actual, axis=-1)
        errors["kl"] = rounded((np.exp(p) * (p - q)).sum(-1).mean())
        errors["top1"] = rounded((p.argmax(-1) == q.argmax(-1)).mean())
    return errors


def repair(command: list[Any]) -> dict[str, Any]:
    done = run(*map(str, command), "--json", "--no-time")
    report = json.loads(done.output)
    precisions = [layer["precision"] for layer in (report["lossy"] or {"layers": []})["layers"]]
    return {
        "seconds": rounded(done.seconds),
        "layers": {name: precisions.count(name) for name in sorted(set(precisions))},
    }


def race(modelwhy: str, name: str, flags: list[str], folder: Path) -> dict[str, Any]:
    case, samples = CASES[name], samples_of(name)
    source, ours = next(made_by(stock, name).glob("*.pte")), folder / "repaired.pte"
    given = "--allow", case.allow, "--inputs", samples / "given.npz"
    fix = repair([modelwhy, "fix", source, "-o", ours, *given, *flags])
    models = {"modelwhy": ("executorch", ours, ours)}
    for peer in case.peers:
        runtime, made = RUNTIMES.get(peer.__name__, "executorch"), made_by(peer, name)
        file = next(made.glob(SUFFIXES[runtime]))
        models[peer.__name__] = (runtime, file if runtime == "executorch" else made, file)

    calls = real_samples.load(samples / "unseen.npz")
    np.savez(folder / "inputs.npz", *calls[-1])
    processes = {key: RuntimeProcess(*model[:2], folder) for key, model in models.items()}
    timing = Outcome()
    try:
        take_turns(processes, FULL, timing)
    finally:
        for process in processes.values():
            process.close()
    ratios = timing.ratios_to("modelwhy")
    expected = outputs_of("executorch", source, calls)
    has_scores = expected.shape[-1] >= 1000
    return {"fix": fix} | {
        key: errors_of(expected, outputs_of(runtime, model, calls), has_scores)
        | {
            "bytes": file.stat().st_size,
            "ms": timing.milliseconds()[key],
            "time": ratios.get(key, 1),
        }
        for key, (runtime, model, file) in models.items()
    }


def main(arguments: list[str]) -> None:
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    modelwhy, *names = (word for word in arguments[:cut] if word != "--save")
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in names or CASES:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = race(modelwhy, name, arguments[cut + 1 :], Path(folder))
        for key, row in results[name].items():
            print(f"{name:16} {key:19} {row}", flush=True)
    if "--save" in arguments:
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
