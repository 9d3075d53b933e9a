"""Prompt and generation speed of SmolLM2-135M, on ExecuTorch's Python runtime and on llama.cpp.

usage: generation.py MODELWHY [WORD...]

Each contender has a process of its own, with two threads, and they take turns. A turn is a prompt
of 128 tokens and 32 more tokens. With words, only the rows that have one in their name are run,
for 41 turns and not 7.
"""

import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from hashlib import file_digest
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import corpus
import llama_cpp_peer
from export_cache import made_once
from language_models import export_of
from processes import run

PROMPT, TOKENS, CONTEXT, THREADS = 128, 32, 512, 2
Feed = Callable[[list[int], int], None]  # tokens, and the position of the first


def repaired(modelwhy: str, old: Callable[[], Path], *flags: str) -> Path:
    def write(folder: Path) -> None:
        command = [modelwhy, "fix", str(old()), "-o", str(folder / "model.pte"), "--no-time"]
        if left_out := json.loads(run(*command, "--json", *flags).output)["left_out"]:
            raise RuntimeError(f"fix {' '.join(flags)} left out {left_out}")

    with Path(modelwhy).open("rb") as program:
        recipe = f"{file_digest(program, 'sha256').hexdigest()} {old()} {flags}"
    return made_once("generation", recipe, write) / "model.pte"


def contenders(modelwhy: str) -> dict[str, Callable[[], Path]]:
    stock = partial(corpus.path_of, "smollm-decode")
    fused = partial(export_of, "smollm2", "export_llm-fused", CONTEXT)
    best = partial(export_of, "smollm2", "export_llm-8da4w", CONTEXT)
    fix = partial(partial, repaired, modelwhy)
    return {
        "fp32, stock export": stock,
        "fp32, default repair": fix(stock),
        "fp32, `--allow methods`": fix(stock, "--allow", "methods"),
        "fp32, `--allow methods,kernels`": fix(stock, "--allow", "methods,kernels"),
        "fp32, `export_llm`, fused": fused,
        "fp32, llama.cpp": partial(llama_cpp_peer.model_of, "fp32"),
        "8 bits, and `int8`": fix(stock, "--allow", "methods,kernels,int8"),
        "8 bits, llama.cpp Q8_0": partial(llama_cpp_peer.model_of, "q8_0"),
        "4 bits, and `int4`": fix(stock, "--allow", "methods,kernels,int4", "--tolerance", "snr=1"),
        "4 bits, `export_llm`, 8da4w": best,
        "4 bits, that file repaired": fix(best),
        "4 bits, llama.cpp Q4_0": partial(llama_cpp_peer.model_of, "q4_0"),
    }


def on_executorch(path: Path) -> Callable[[], Feed]:
    import torch
    from executorch.runtime import Runtime

    # isort: split
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
    from executorch.kernels import quantized  # noqa: F401

    def load() -> Feed:
        method = Runtime.get().load_program(path).load_method("forward")
        most = method.metadata.input_tensor_meta(0).sizes()[1]

        def feed(tokens: list[int], position: int) -> None:
            for at in range(0, len(tokens), most):
                method.execute(
                    [torch.tensor([tokens[at : at + most]]), torch.tensor([position + at])]
                )

        return feed

    return load


def on_llama_cpp(path: Path) -> Callable[[], Feed]:
    llama: Any = llama_cpp_peer.package()

    def load() -> Feed:
        settings = llama.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch = CONTEXT, THREADS, THREADS
        model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
        context = llama.llama_init_from_model(model, settings)

        def feed(tokens: list[int], position: int) -> None:
            if position == 0:
                llama.llama_memory_clear(llama.llama_get_memory(context), False)
            array = (llama.llama_token * len(tokens))(*tokens)
            if llama.llama_decode(context, llama.llama_batch_get_one(array, len(tokens))) != 0:
                raise RuntimeError("llama.cpp refused the tokens")

        return feed

    return load


def status_mb(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def serve(path: Path, pipe: Connection) -> None:
    load = (on_llama_cpp if path.suffix == ".gguf" else on_executorch)(path)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    idle = status_mb("VmRSS")
    feed = load()
    while pipe.recv():
        start = time.perf_counter()
        feed(list(range(100, 100 + PROMPT)), 0)
        first = time.perf_counter()
        for position in range(PROMPT, PROMPT + TOKENS):
            feed([position], position)
        rates = PROMPT / (first - start), TOKENS / (time.perf_counter() - first)
        time.sleep(0.05)  # its threads spin for a while
        pipe.send((*rates, status_mb("VmHWM") - idle))


def main(modelwhy: str, *words: str) -> None:
    chosen = contenders(modelwhy).items()
    paths = {name: make() for name, make in chosen if any(w in name for w in words or [""])}
    pipes = {}
    for name, path in paths.items():
        pipes[name], theirs = multiprocessing.Pipe()
        multiprocessing.get_context("spawn").Process(
            target=serve, args=(path, theirs), daemon=True
        ).start()
    turns: dict[str, list[tuple[float, ...]]] = {name: [] for name in paths}
    for _ in range(1 + (41 if words else 7)):
        for name, pipe in pipes.items():
            pipe.send(True)
            turns[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    print("|File|MB|Peak, MB|Prompt, tokens/s|Generation|\n|---|--:|--:|--:|--:|")
    for name, path in paths.items():
        prompt, generation, peak = map(statistics.median, zip(*turns[name][1:], strict=True))
        print(f"|{name}|{path.stat().st_size / 1e6:.0f}|{peak:.0f}|{prompt:.0f}|{generation:.0f}|")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
