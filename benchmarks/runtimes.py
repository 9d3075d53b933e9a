"""Loads a model into each runtime, at fp32 and on THREADS threads.

A loader returns a call that takes the inputs from NumPy and gives outputs that the caller owns, so
that every runtime pays for the same work. Each imports its own runtime, in a process of its own.
"""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from suites import recipe_of

THREADS = 2

Call = Callable[[], Sequence[Any]]


def executorch(path: Path, inputs: list[Any]) -> Call:
    os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"  # spares importing PyTorch
    from executorch.extension.pybindings import portable_lib
    from executorch.runtime import Runtime

    portable_lib._unsafe_reset_threadpool(THREADS)
    program = Runtime.get().load_program(path)
    try:
        method = program.load_method("forward")
    except RuntimeError:
        # These do need PyTorch. Imported before the runtime, they make XNNPACK six times slower.
        from executorch.kernels import quantized  # noqa: F401

        method = Runtime.get().load_program(path).load_method("forward")
    return lambda: method.execute(inputs)


def pytorch(name: Path, inputs: list[Any]) -> Call:
    import torch

    model, tensors = recipe_of(str(name)).model, [torch.tensor(array) for array in inputs]
    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    return lambda: torch.utils._pytree.tree_leaves(model(*tensors))


def onnx(folder: Path, inputs: list[Any]) -> Call:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    (path,) = folder.glob("*.onnx")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {slot.name: x for slot, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


def openvino(folder: Path, inputs: list[Any]) -> Call:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
        "INFERENCE_PRECISION_HINT": "f32",  # the default is bf16 where the processor has it
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
    }
    (path,) = [*folder.glob("*.onnx"), *folder.glob("*.xml")]
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True).to_tuple()


def litert(folder: Path, inputs: list[Any]) -> Call:
    """The interpreter hands the graph to XNNPACK, which uses fp16 only if asked to."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(folder / "model.tflite"), num_threads=THREADS)
    signature = interpreter.get_signature_runner()
    sources, results = signature.get_input_details(), signature.get_output_details()
    del signature  # while it lives, the interpreter refuses to run
    interpreter.allocate_tensors()
    slots = [sources[f"args_{i}"] for i in range(len(inputs))]  # int64 has become int32
    feed = [(slot["index"], x.astype(slot["dtype"])) for slot, x in zip(slots, inputs, strict=True)]
    outputs = [results[f"output_{i}"]["index"] for i in range(len(results))]

    def call() -> list[Any]:
        for index, array in feed:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return call


def ncnn(folder: Path, inputs: list[Any]) -> Call:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = THREADS
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    stem = folder / "model.ncnn"
    if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
        raise RuntimeError("not loaded")
    if (kept := folder / "kept_inputs.json").exists():
        inputs = [inputs[i] for i in json.loads(kept.read_text())]
    axes = json.loads((folder / "batch_axes.json").read_text())
    batch = {blob: {"batch_index": axis} for blob, axis in axes.items()}
    feed = {
        f"in{i}": x.astype(np.int32) if x.dtype == np.int64 else x for i, x in enumerate(inputs)
    }
    outputs = [f"out{i}" for i in range(len(net.output_names()))]

    def call() -> list[Any]:
        results = []
        with net.create_extractor() as extractor:
            for blob, array in feed.items():
                extractor.input(blob, ncnn.Mat(array, **batch.get(blob, {})).clone())
            for blob in outputs:
                status, result = extractor.extract(blob)
                if status:
                    raise RuntimeError(f"the call failed with status {status}")
                results.append(result.numpy(**batch.get(blob, {})))
        return results

    return call


LOADERS = {load.__name__: load for load in (executorch, pytorch, onnx, openvino, litert, ncnn)}
