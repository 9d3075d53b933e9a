"""Times the stock export, the repaired file, eager PyTorch and ONNX Runtime in turns.

usage: speed.py held-out|tuned|other [--save | NAME...]

Prints each model's ratios. --save also keeps them in results/, from which scripts/docs
writes the manual's tables. The exports are kept in the cache; the repair is made anew. Only
`held-out` runs without the maintainers' reference data.
"""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import cpuinfo
import numpy as np
import onnxruntime
import torch
from executorch.runtime import Runtime

# isort: split
# Imported before the runtime, the quantized kernels make XNNPACK six times slower.
from executorch.kernels import quantized  # noqa: F401

MODELWHY = Path(__file__).resolve().parents[1] / "build/release/modelwhy"
RESULTS = Path(__file__).with_name("results")
THREADS = len(os.sched_getaffinity(0))  # ExecuTorch takes them all
SECONDS = 5
LEAST_ROUNDS = 7
SETTLE_SECONDS = 0.02  # for the last runtime's threads to stop spinning

Action = Callable[[], Any]


def executorch_action(path: Path, inputs: list[Any]) -> Action:
    method = Runtime.get().load_program(path).load_method("forward")
    return lambda: method.execute(inputs)[0]


def pytorch_action(model: Any, inputs: list[Any]) -> Action:
    def call() -> Any:
        with torch.no_grad():
            return model(*inputs)

    return call


def onnx_action(model: Any, inputs: list[Any], path: Path) -> Action:
    if not path.exists():
        with torch.no_grad():  # T5's attention does not export with gradients on
            torch.onnx.export(model, tuple(inputs), path, verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, options)
    feed = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def actions_for(stock: Path, make: Callable[[], Any], repaired: Path) -> dict[str, Action]:
    subprocess.run([MODELWHY, "fix", stock, "-o", repaired], check=True, stdout=subprocess.DEVNULL)
    inputs = [torch.tensor(array) for array in np.load(stock.with_suffix(".inputs.npz")).values()]
    actions = {
        "stock": executorch_action(stock, inputs),
        "repaired": executorch_action(repaired, inputs),
    }
    torch.manual_seed(0)  # as when it was exported
    recipe = make()
    # The peers would quantize in other ways, and ONNX has no mutable cache.
    is_float = not getattr(recipe, "quantize", None)
    if is_float:
        actions["pytorch"] = pytorch_action(recipe.model.eval(), inputs)
    if is_float and not getattr(recipe, "strict", False):
        actions["onnx"] = onnx_action(recipe.model, inputs, stock.with_suffix(".onnx"))
        expected = actions["stock"]()
        slack = 1e-3 * float(expected.abs().max())
        torch.testing.assert_close(actions["onnx"](), expected, rtol=0, atol=slack)
    return actions


def times_in_turns(actions: dict[str, Action]) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {key: [] for key in actions}
    deadline = time.monotonic() + SECONDS
    while len(times["stock"]) < LEAST_ROUNDS or time.monotonic() < deadline:
        for key, action in actions.items():
            time.sleep(SETTLE_SECONDS)
            action()  # another model has just had the caches
            start = time.perf_counter()
            action()
            times[key].append(time.perf_counter() - start)
    return times


def models_of(suite: str) -> tuple[dict[str, Any], Callable[[str], Path]]:
    """Their recipes, and what exports one."""
    source = importlib.import_module("held_out" if suite == "held-out" else "corpus")
    if suite == "other":
        return importlib.import_module("other_models").RECIPES, source.path_of
    return getattr(source, "exporter", source).RECIPES, source.path_of


def ratios_of(times: dict[str, list[float]]) -> dict[str, float]:
    """Each runtime's time over the repaired file's, whose own is in milliseconds."""
    ours = times.pop("repaired")
    ratios = {"repaired_ms": statistics.median(ours) * 1e3}
    for key, theirs in times.items():
        ratios[key] = statistics.median(a / b for a, b in zip(theirs, ours, strict=True))
    return {key: float(f"{value:.3g}") for key, value in ratios.items()}


def save(suite: str, models: dict[str, dict[str, float]]) -> None:
    cpu = cpuinfo.get_cpu_info()
    vectors = next((name for name in ("avx512f", "avx2") if name in cpu["flags"]), cpu["arch"])
    result = {
        "processor": f"{cpu['brand_raw']}, family {cpu.get('family')}",
        "threads": THREADS,
        "versions": {
            name: metadata.version(name) for name in ("executorch", "torch", "onnxruntime")
        },
        "models": models,
    }
    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / f"{suite}-{vectors.removesuffix('f').lower()}.json"
    path.write_text(json.dumps(result, indent=2) + "\n")


def main(suite: str, *names: str) -> None:
    torch.set_num_threads(THREADS)
    recipes, path_of = models_of(suite)
    models = {}
    is_saved = names == ("--save",)
    for name in recipes if is_saved or not names else names:
        with tempfile.TemporaryDirectory() as folder:
            actions = actions_for(path_of(name), recipes[name], Path(folder, "repaired.pte"))
            models[name] = ratios_of(times_in_turns(actions))
        print(name, models[name], flush=True)
    if is_saved:
        save(suite, models)


if __name__ == "__main__":
    if sys.argv[1:2] not in (["held-out"], ["tuned"], ["other"]):
        sys.exit(__doc__)
    main(*sys.argv[1:])
