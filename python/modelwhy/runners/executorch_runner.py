"""Runs models on the user's own `executorch` package.

That package has the custom ops of language models, which the bundled runtime lacks. The protocol
is that of runner/main.cpp. A call's time includes the bindings' copies of its inputs and outputs.

The bindings open a model by its name. So `start` may bring descriptors, whose files the sandbox
then lets it open. Any other file is copied into the runner's home.
"""

import contextlib
import importlib
import importlib.metadata
import math
import os
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from confining import confine
from serving import Attachments, Message, serve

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
    8: "complex32",
    9: "complex64",
    10: "complex128",
    11: "bool",
    15: "bfloat16",
    27: "uint16",
    28: "uint32",
    29: "uint64",
}


def import_bindings() -> Any:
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
    return library


def set_threads(library: Any, wanted: int) -> int:
    usual = getattr(library, "_threadpool_get_thread_count", usable_cores)  # 1.0 lacks it
    threads = wanted or min(usable_cores(), usual())
    library._unsafe_reset_threadpool(threads)
    return threads


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def ms_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


def name_of(descriptor: int) -> str:
    return f"/dev/fd/{descriptor}"


@contextlib.contextmanager
def named_file(descriptor: int) -> Iterator[str]:
    if can_open(name_of(descriptor)):
        yield name_of(descriptor)
        return
    with tempfile.NamedTemporaryFile() as copy:
        with open(descriptor, "rb", closefd=False) as file:
            shutil.copyfileobj(file, copy)
        copy.flush()
        yield copy.name


def can_open(path: str) -> bool:
    with contextlib.suppress(OSError), open(path, "rb"):
        return True
    return False


def input_of(value: Any, attached: Attachments) -> Any:
    if not isinstance(value, dict):
        return value
    import torch

    order, dtype = value["dim_order"], getattr(torch, TYPES[value["type"]])
    tensor = torch.empty([value["sizes"][axis] for axis in order], dtype=dtype)
    if value["bytes"]:
        bytes_of(tensor)[:] = b"".join(attached.take(value["bytes"]))
    return tensor.permute([order.index(axis) for axis in range(len(order))])


def described(output: Any, attached: Attachments) -> Any:
    import torch

    if not isinstance(output, torch.Tensor):
        return None if isinstance(output, float) and not math.isfinite(output) else output
    order = output.dim_order()
    if output.numel():
        attached.reply.append(bytes_of(output.permute(order).contiguous()))
    (number,) = [number for number, name in TYPES.items() if str(output.dtype) == f"torch.{name}"]
    return {"type": number, "sizes": output.shape, "dim_order": order, "bytes": output.nbytes}


def bytes_of(tensor: Any) -> memoryview:
    import torch

    return memoryview(tensor.as_strided([tensor.numel()], [1]).view(torch.uint8).numpy())


class Session:
    def __init__(self, library: Any, request: Message, paths: list[str]) -> None:
        if request["map"] or len(paths) > 2:
            raise ValueError("this runner takes no --load map or second --data")
        if hasattr(library, "_set_option") and library._is_available("XnnpackBackend"):
            library._set_option("XnnpackBackend", {"weight_cache_enabled": request["weight_cache"]})
        elif request["weight_cache"]:
            raise ValueError("this release of executorch cannot turn the weight cache on")
        options: dict[str, Any] = {"data_path": paths[1]} if paths[1:] else {}
        start = time.perf_counter()
        self.program = library._load_program(paths[0], enable_etdump=request["trace"], **options)
        self.others = [self.program.load_method(name) for name in request["other_methods"]]
        self.method = self.program.load_method(request["method"])
        self.load_ms = ms_since(start)
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def call(self) -> float:
        self.outputs = []
        start = time.perf_counter()
        self.outputs = self.method(self.inputs)
        return ms_since(start)

    def trace(self) -> bytes:
        with tempfile.NamedTemporaryFile() as file:
            self.program.write_etdump_result_to_file(file.name)
            return file.read()


class Server:
    def __init__(self) -> None:
        self.sessions: dict[int, Session] = {}
        self.status = os.open("/proc/self/status", os.O_RDONLY) if sys.platform == "linux" else None

    def start(self, request: Message, attached: Attachments) -> Message:
        files = map(name_of, attached.descriptors)
        unconfined = confine(request, ["executorch", "torch", "torchao"], files)
        self.library = import_bindings()
        self.threads = set_threads(self.library, request["threads"])
        return {"unconfined": unconfined}

    def load(self, request: Message, attached: Attachments) -> Message:
        with contextlib.ExitStack() as files:
            paths = [files.enter_context(named_file(one)) for one in attached.descriptors]
            session = self.sessions[request["session"]] = Session(self.library, request, paths)
        return {
            "ms": session.load_ms,
            "threads": self.threads,
            "cores": usable_cores(),
            "runtime": f"executorch {importlib.metadata.version('executorch')} for Python",
        }

    def peak_bytes(self) -> int:
        """Linux's ru_maxrss carries over from the parent, so there the figure comes from /proc."""
        if self.status is None:
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return int(os.pread(self.status, 1 << 16, 0).split(b"VmHWM:")[1].split()[0]) * 1024

    def answer(self, request: Message, attached: Attachments) -> Message:
        action = request["do"]
        if action == "start":
            return self.start(request, attached)
        if action == "load":
            return self.load(request, attached)
        if action == "memory":
            return {"peak_bytes": self.peak_bytes()}
        session = self.sessions[request["session"]]
        if action == "call":
            return {"ms": [session.call() for _ in range(request["count"])]}
        if action == "outputs":
            return {"values": [described(output, attached) for output in session.outputs]}
        if action == "inputs":
            session.inputs = [input_of(value, attached) for value in request["values"]]
        elif action == "trace":
            attached.reply.append(session.trace())
        elif action == "unload":
            del self.sessions[request["session"]]
        else:
            raise ValueError(f"unknown request {action}")
        return {}


if __name__ == "__main__":
    serve(Server().answer)
