"""Repairs the models of coreml_models.py, and judges the results with coremltools and PyTorch.

usage: coreml_suite.py MODELWHY [repair] [form] [compress]

repair    switches of device between heavy ops, as predicted; and the error against the source model
form      the same with --allow channels-first, and what ops remain
compress  weights in int8 and int4, beside coremltools' data-free ones, on samples that neither saw
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import real_samples
from coreml_models import IN_FP32, RECIPES, folder_of
from export_cache import ROOT
from processes import run

sys.path.insert(0, str(ROOT / "tests/coreml"))
torch_mil: Any = __import__("torch_mil")

HEAVY = {"conv", "conv_transpose", "linear", "matmul", "einsum", "scaled_dot_product_attention"}


def answer(*command: Any) -> Any:
    return json.loads(run(*map(str, command), "--json").output)


def devices_of(modelwhy: str, path: Path) -> str:
    """From the first heavy op to the last."""
    ops = [op for op in answer(modelwhy, "ops", path)["ops"] if "constexpr" not in op["type"]]
    heavy = [i for i, op in enumerate(ops) if op["type"] in HEAVY]
    return ">".join(
        key for key, _ in itertools.groupby(op["device"] for op in ops[heavy[0] : heavy[-1] + 1])
    )


def outputs_of(path: Path, calls: list[dict[str, Any]]) -> Any:
    """coremltools loads it, and PyTorch runs its ops. A state starts at zero."""
    package = torch_mil.Package(path)
    inputs = package.functions["main"].inputs
    return np.concatenate(
        [
            package.run(
                {
                    key: torch_mil.rounded(call.get(key, np.zeros(var.shape)), var)
                    for key, var in inputs.items()
                }
            )["output"]
            for call in calls
        ]
    )


def error_of(expected: Any, actual: Any) -> str:
    return f"{np.sqrt(np.square(actual - expected).sum() / np.square(expected).sum()):.2%}"


def repair(modelwhy: str, name: str, output: Path, *flags: str) -> None:
    folder = folder_of(name)
    source, calls = folder / "model.mlpackage", [dict(np.load(folder / "inputs.npz"))]
    flags += ("--allow", "fp16", "--inputs", str(folder / "inputs.npz")) if name in IN_FP32 else ()
    report = answer(modelwhy, "fix", source, "-o", output, *flags)
    expected = np.load(folder / "expected.npz")["output"]
    devices = [devices_of(modelwhy, path) for path in (source, output)]
    errors = [error_of(expected, outputs_of(path, calls)) for path in (source, output)]
    print(name, [one["name"] for one in report["passes"]], *devices, *errors, flush=True)


def form(modelwhy: str, name: str, output: Path) -> None:
    repair(modelwhy, name, output, "--allow", "channels-first")
    ops = torch_mil.Package(output).ops()
    readers = [
        {user.op_type for user in op.outputs[0].child_ops}
        for op in ops
        if op.op_type == "transpose"
    ]
    print(
        f"  {sum(op.op_type == 'linear' for op in ops)} linear ops. Transposes are read by", readers
    )


def compress(modelwhy: str, name: str, output: Path) -> None:
    import coremltools as ct
    from coremltools.optimize import coreml as optimize

    source, theirs = folder_of(name) / "model.mlpackage", output.with_stem("theirs")
    names = list(np.load(folder_of(name) / "inputs.npz"))
    given, unseen = (
        real_samples.sentences("sentence-transformers/all-MiniLM-L6-v2")
        if name == "minilm"
        else real_samples.pictures(2)
    )
    real_samples.save(output.with_suffix(".npz"), given)
    calls = [dict(zip(names, call, strict=True)) for call in unseen[::2]]
    expected = outputs_of(source, calls)
    model = ct.models.MLModel(str(source), skip_model_load=True)
    peers = {
        "int8": optimize.OpLinearQuantizerConfig(dtype="int8"),
        "int4": optimize.OpLinearQuantizerConfig(dtype="int4"),
        "palette": optimize.OpPalettizerConfig("kmeans", 4),
    }
    for kind, config in peers.items():
        shrink = (
            optimize.palettize_weights if kind == "palette" else optimize.linear_quantize_weights
        )
        shrink(model, optimize.OptimizationConfig(config)).save(str(theirs))
        flags = "--allow", kind, "--inputs", output.with_suffix(".npz"), "--tolerance", "snr=0"
        if kind != "palette":
            answer(modelwhy, "fix", source, "-o", output, *flags)
        for maker, path in {"modelwhy": output, "coremltools": theirs}.items():
            if (maker, kind) != ("modelwhy", "palette"):
                size = answer(modelwhy, "size", path)["file_bytes"] / 1e6
                print(
                    name,
                    kind,
                    maker,
                    f"{size:.2f} MB",
                    error_of(expected, outputs_of(path, calls)),
                    flush=True,
                )


def main(modelwhy: str, *parts: str) -> None:
    jobs: dict[str, Any] = {
        "repair": (repair, RECIPES),
        "form": (form, ("minilm", "whisper-encoder")),
        "compress": (compress, ("minilm", "dinov2", "resnet50")),
    }
    for job, names in (jobs[part] for part in parts or jobs):
        for name in names:
            with tempfile.TemporaryDirectory() as folder:
                job(modelwhy, name, Path(folder, "out.mlpackage"))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
