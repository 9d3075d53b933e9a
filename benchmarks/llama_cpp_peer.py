"""llama.cpp, built for this processor, and SmolLM2 in its format."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from export_cache import code_of, made_once
from language_models import checkpoint_of, loaded

PACKAGES = "llama-cpp-python gguf diskcache"
BUILD = "-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF -DLLAMA_BUILD_COMMON=OFF"
FILE_TYPES = {"fp32": 0, "q4_0": 2, "q8_0": 7}


def install(folder: Path) -> None:
    command = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--no-deps", "--target"]
    from_source = ["--no-binary", "llama-cpp-python", "--no-cache"]
    environment = {**os.environ, "CMAKE_ARGS": BUILD}
    subprocess.run([*command, folder, *from_source, *PACKAGES.split()], env=environment, check=True)


def package() -> Any:
    features = next(
        x for x in Path("/proc/cpuinfo").read_text().split("\n") if "sse2" in x or "fp " in x
    )
    sys.path.append(str(made_once("llama-cpp", f"{PACKAGES} {BUILD} {features}", install)))
    import llama_cpp

    return llama_cpp


def write_fp32(folder: Path) -> None:
    import gguf

    model = loaded(checkpoint_of("smollm2"))
    config = model.config
    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        rows = weight.detach()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            halves = rows.reshape(-1, 2, config.head_dim // 2, rows.shape[-1])
            rows = halves.transpose(1, 2).reshape(rows.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), rows.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_quantized(kind: str, folder: Path) -> None:
    llama = package()
    settings = llama.llama_model_quantize_default_params()
    settings.ftype, settings.pure = FILE_TYPES[kind], True
    paths = (bytes(path) for path in (model_of("fp32"), folder / "model.gguf"))
    if llama.llama_model_quantize(*paths, settings) != 0:
        raise RuntimeError(f"llama.cpp could not write {kind}")


def model_of(kind: str) -> Path:
    package()
    write = write_fp32 if kind == "fp32" else partial(write_quantized, kind)
    return made_once("llama-cpp", code_of(write_fp32) + kind, write) / "model.gguf"
