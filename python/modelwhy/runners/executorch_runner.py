"""executorch_runner.py THREADS: runs models on the user's own `executorch` package.

That package has the custom ops of language models, which the bundled runtime lacks. The protocol
is that of runner/main.cpp. A call's time includes the bindings' copies of its inputs and outputs.
"""

import contextlib
import functools
import importlib
import importlib.metadata
import os
import resource
import sys
import time
from pathlib import Path
from typing import Any

from serving import Message, serve

# ExecuTorch's numbers for the scalar types.
TYPES = {
    0: "uint8",
    1: "int8",
    2: "int16",
    3: "int32",
    4: "int64",
    5: "float16",
    6: "float32",
    7: "float64",
    11: "bool",
    15: "bfloat16",
}


@functools.cache
def bindings() -> Any:
    try:
        library = importlib.import_module("executorch.extension.pybindings.portable_lib")
    except ModuleNotFoundError as error:
        raise RuntimeError(
            f"{sys.executable} lacks '{error.name}'; set MODELWHY_PYTHON to one with executorch"
        ) from None
    # Imported before the runtime, the quantized kernels make XNNPACK several times slower.
    for kernels in (
        "executorch.kernels.quantized",
        "executorch.extension.llm.custom_ops.custom_ops",
    ):
        with contextlib.suppress(ImportError):  # a file that needs them says so when it loads
            importlib.import_module(kernels)
    library._unsafe_reset_threadpool(
        int(sys.argv[1]) or min(usable_cores(), library._threadpool_get_thread_count())
    )
    return library


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def ms_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


class Session:
    def __init__(self, request: Message) -> None:
        library = bindings()
        if request["map"] or request["weight_cache"] or len(request["data"]) > 1:
            raise ValueError("this runner takes no --load map, --weight-cache on or second --data")
        options: dict[str, Any] = {"data_path": request["data"][0]} if request["data"] else {}
        start = time.perf_counter()
        self.program = library._load_program(
            request["model"], enable_etdump=request["trace"], **options
        )
        self.method = self.program.load_method(request["method"])
        self.load_ms = ms_since(start)
        self.inputs: list[Any] = []

    def set_inputs(self, values: list[Any], path: Path) -> None:
        import torch

        with path.open("rb") as file:
            self.inputs = []
            for value in values:
                if isinstance(value, dict):
                    order, dtype = value["dim_order"], getattr(torch, TYPES[value["type"]])
                    tensor = torch.empty([value["sizes"][axis] for axis in order], dtype=dtype)
                    file.readinto(tensor.view(-1).view(torch.uint8).numpy())
                    value = tensor.permute([order.index(axis) for axis in range(len(order))])
                self.inputs.append(value)

    def call(self) -> float:
        start = time.perf_counter()
        self.method(self.inputs)
        return ms_since(start)

    def save_trace(self, path: str) -> None:
        self.program.write_etdump_result_to_file(path)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def answer(sessions: dict[int, Session], request: Message) -> Message:
    action, number = request["do"], request["session"]
    if action == "load":
        sessions[number] = Session(request)
        return {
            "ms": sessions[number].load_ms,
            "threads": bindings()._threadpool_get_thread_count(),
            "cores": usable_cores(),
            "runtime": f"executorch {importlib.metadata.version('executorch')} for Python",
        }
    if action == "memory":
        return {"peak_bytes": peak_bytes()}
    session = sessions[number]
    if action == "call":
        return {"ms": [session.call() for _ in range(request["count"])]}
    if action == "inputs":
        session.set_inputs(request["values"], Path(request["file"]))
    elif action == "trace":
        session.save_trace(request["file"])
    elif action == "unload":
        del sessions[number]
    else:
        raise ValueError(f"unknown request {action}")
    return {}


if __name__ == "__main__":
    serve(functools.partial(answer, {}))
