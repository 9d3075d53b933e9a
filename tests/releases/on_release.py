"""on_release.py export FOLDER | run JOBS RESULTS: the work that needs one release's own wheel."""

import importlib.metadata
import os
import pickle
import sys
from pathlib import Path

import torch

VERSION = importlib.metadata.version("executorch")


def export(folder):
    import exporting
    import samples

    if VERSION.startswith("0.6"):  # before quantization moved to torchao
        from torch.ao.quantization import quantize_pt2e

        sys.modules["torchao.quantization.pt2e.quantize_pt2e"] = quantize_pt2e
    for name, recipe in samples.EVERY_RELEASE.items():
        write(recipe, folder / f"{name}.pte", exporting)


def write(recipe, path, exporting):
    if not recipe.external:
        return exporting.write_program(recipe.program(), path, recipe.delegate)
    from executorch import exir

    config = exir.ExecutorchBackendConfig(external_constants=True)
    program = exir.to_edge(recipe.program()).to_executorch(config)
    program.write_tensor_data_to_file(str(path.parent))
    (path.parent / "_default_external_constant.ptd").rename(path.with_suffix(".ptd"))
    path.write_bytes(program.buffer)


def outputs_of(bindings, path, data, calls):
    module = bindings._load_for_executorch(path, **({"data_path": data} if data else {}))
    return [
        [output.clone() for output in module.forward([tensor.clone() for tensor in inputs])]
        for inputs in calls
    ]


def in_child(function, log):
    """What `function` returns, or the text of its failure. A runtime may abort."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        try:
            result = function()
        except Exception as error:
            result = f"{log.read_text()} {error}"
        with open(writing, "wb") as pipe:
            torch.save(result, pipe)
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        reply = pipe.read()
    status = os.waitpid(child, 0)[1]
    return reply if status == 0 else f"{log.read_text()} crashed with status {status}"


def run(jobs, results):
    from executorch.extension.pybindings import portable_lib

    # isort: split
    from executorch.kernels import quantized  # noqa: F401

    log = results.with_suffix(".log")
    outputs = {
        job[0]: in_child(lambda job=job: outputs_of(portable_lib, *job), log)
        for job in torch.load(jobs)
    }
    results.write_bytes(pickle.dumps((set(portable_lib._get_operator_names()), outputs)))


if __name__ == "__main__":
    {"export": export, "run": run}[sys.argv[1]](*map(Path, sys.argv[2:]))
