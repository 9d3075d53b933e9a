"""The other runtimes, and the first way to each that gives PyTorch's outputs."""

import json
import threading
from pathlib import Path

import conversions
from conversions import Unavailable, converted
from runtime_process import RuntimeProcess

ROUTES = {
    "onnx": [conversions.ONNX],
    "openvino": [conversions.ONNX, conversions.OPENVINO_IR],
    "litert": [conversions.LITERT, conversions.LITERT_LIGHTWEIGHT],
    "ncnn": [conversions.NCNN, conversions.NCNN_FIXED_MASK],
}
PACKAGES = ("onnxruntime", "openvino", "ai-edge-litert", "ncnn")
TOLERANCE = 1e-3  # of an output's largest element; one rounding to bf16 can be 4e-3
CONVERTING = threading.Lock()  # beside another, a conversion could miss its time limit


def difference_in(process: RuntimeProcess) -> str | None:
    if process.error is None or process.error <= TOLERANCE:
        return None
    return f"outputs differ from PyTorch's by {process.error:.2g} of the largest"


def start_peer(peer: str, name: str, reference: Path) -> tuple[RuntimeProcess, str]:
    """With the name of the converter that served."""
    if obstacle := json.loads((reference / "obstacle.json").read_text()):
        raise Unavailable(obstacle)
    reasons = []
    for converter in ROUTES[peer]:
        route = converter.function.__name__
        try:
            with CONVERTING:
                folder = converted(name, converter)
            process = RuntimeProcess(peer, folder, reference)
        except Unavailable as reason:
            reasons.append(f"{route}: {reason}")
            continue
        if not (difference := difference_in(process)):
            return process, route
        process.close()
        reasons.append(f"{route}: {difference}")
    raise Unavailable("; ".join(reasons))
