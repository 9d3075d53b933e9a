"""Times the stock export, the repaired file, eager PyTorch and ONNX Runtime in turns.

usage: speed.py [NAME...]

Prints a Markdown table. The exports are kept in the cache; the repair is made anew.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import other_models
import torch
from corpus import exporter, path_of
from executorch.runtime import Runtime

# isort: split
# Imported before the runtime, the quantized kernels make XNNPACK six times slower.
from executorch.kernels import quantized  # noqa: F401

MODELWHY = Path(__file__).resolve().parents[1] / "build/release/modelwhy"
RECIPES = exporter.RECIPES | other_models.RECIPES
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


def actions_for(name: str, repaired: Path) -> dict[str, Action]:
    stock = path_of(name)
    subprocess.run([MODELWHY, "fix", stock, "-o", repaired], check=True, stdout=subprocess.DEVNULL)
    inputs = [torch.tensor(array) for array in np.load(stock.with_suffix(".inputs.npz")).values()]
    actions = {
        "stock": executorch_action(stock, inputs),
        "repaired": executorch_action(repaired, inputs),
    }
    torch.manual_seed(0)  # as when it was exported
    recipe = RECIPES[name]()
    # The peers would quantize in other ways, and ONNX has no mutable cache.
    if not recipe.quantize:
        actions["pytorch"] = pytorch_action(recipe.model.eval(), inputs)
    if not recipe.quantize and not recipe.strict:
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


def main(names: list[str]) -> None:
    torch.set_num_threads(THREADS)
    print("| Model | Repaired, ms | Stock export | PyTorch | ONNX Runtime |\n|---|--:|--:|--:|--:|")
    for name in names or RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            times = times_in_turns(actions_for(name, Path(folder, "repaired.pte")))
        cells = [name, f"{statistics.median(times['repaired']) * 1e3:.3g}"]
        for key in "stock", "pytorch", "onnx":
            ratios = [a / b for a, b in zip(times.get(key, []), times["repaired"], strict=False)]
            cells.append(f"{statistics.median(ratios):.3g}x" if ratios else "")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
