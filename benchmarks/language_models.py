"""Exports language models by the routes that people use.

usage: language_models.py FAMILY:ROUTE[:CONTEXT]...

Prints the path of each export, which is made on first use. Only smollm2 has trained weights.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from export_cache import code_of, made_once

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
FAMILIES: dict[str, tuple[str, dict[str, Any]] | None] = {
    "smollm2": None,
    "llama": ("Llama", {**SMALL, "hidden_size": 128, "intermediate_size": 256, "vocab_size": 999}),
    "qwen3": (
        "Qwen3",
        {
            **SMALL,
            "hidden_size": 256,
            "intermediate_size": 768,
            "head_dim": 128,
            "vocab_size": 4999,
        },
    ),
}
# optimum-executorch pins its own transformers.
OPTIMUM = """optimum-executorch==1.1.0 optimum==2.0.0 transformers==5.0.0rc1 huggingface-hub==1.2.1
    tokenizers==0.22.1 accelerate psutil httpx httpcore h11 anyio typer-slim shellingham"""
META_NAMES = {
    "model.": "",
    "embed_tokens": "tok_embeddings",
    "lm_head": "output",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{part}_proj": f"attention.w{part}" for part in "qkvo"},
    **{f"self_attn.{part}_norm": f"attention.{part}_norm_fn" for part in "qk"},
    **{
        f"mlp.{part}_proj": f"feed_forward.w{n}" for n, part in enumerate(("gate", "down", "up"), 1)
    },
}


def write_checkpoint(family: str, folder: Path) -> None:
    import torch
    import transformers

    kind, settings = FAMILIES[family] or ("", {})
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}ForCausalLM")
    model(model.config_class(initializer_range=0.08, **settings)).save_pretrained(folder)


def checkpoint_of(family: str) -> Path:
    """A folder as transformers saves it."""
    if FAMILIES[family] is None:
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(SMOLLM2, allow_patterns=["*.json", "*.txt", "*.safetensors"]))
    recipe = code_of(write_checkpoint) + family
    return made_once("language-models", recipe, partial(write_checkpoint, family))


def loaded(checkpoint: Path) -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32).eval()


def by_transformers(checkpoint: Path, context: int, output: Path) -> None:
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from transformers import GenerationConfig
    from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

    model = loaded(checkpoint)
    cache = {"batch_size": 1, "max_cache_len": context}
    model.generation_config = GenerationConfig(
        use_cache=True, cache_implementation="static", max_length=context, cache_config=cache
    )
    step = {"input_ids": torch.tensor([[1]]), "cache_position": torch.tensor([0])}
    with torch.no_grad():
        module = TorchExportableModuleWithStaticCache(model)
        program = torch.export.export(module, (), step, strict=True)
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    output.write_bytes(lowered.to_executorch().buffer)


def write_as_meta(checkpoint: Path, folder: Path) -> None:
    """Llama's own code rotates adjacent pairs of a head, and transformers its two halves."""
    import torch

    model = loaded(checkpoint)
    config, has_norms = model.config, model.config.model_type == "qwen3"
    weights = {}
    for old_name, weight in model.state_dict().items():
        name = old_name
        for old, new in META_NAMES.items():
            name = name.replace(old, new)
        is_rotated = name.endswith(("wq.weight", "wk.weight")) and not has_norms
        halves = (
            weight.reshape(-1, 2, config.head_dim // 2, weight.shape[-1]) if is_rotated else None
        )
        weights[name] = weight if halves is None else halves.transpose(1, 2).reshape(weight.shape)
    torch.save(weights, folder / "weights.pth")
    parameters = {
        "dim": config.hidden_size,
        "hidden_dim": config.intermediate_size,
        "head_dim": config.head_dim,
        "n_heads": config.num_attention_heads,
        "n_kv_heads": config.num_key_value_heads,
        "n_layers": config.num_hidden_layers,
        "norm_eps": config.rms_norm_eps,
        "rope_theta": config.rope_parameters["rope_theta"],
        "vocab_size": config.vocab_size,
        **dict.fromkeys(("use_hf_rope", "use_qk_norm", "qk_norm_before_rope"), has_norms),
    }
    (folder / "parameters.json").write_text(json.dumps(parameters))


def by_export_llm(*settings: str) -> Callable[[Path, int, Path], None]:
    def export(checkpoint: Path, context: int, output: Path) -> None:
        folder = output.parent
        write_as_meta(checkpoint, folder)
        usual = [
            "base.checkpoint=weights.pth",
            "base.params=parameters.json",
            'base.metadata=\'{"get_bos_id":1,"get_eos_ids":[2]}\'',
            "model.use_kv_cache=True",
            f"export.max_context_length={context}",
            f"export.max_seq_length={min(context, 128)}",
            f"export.output_name={output.name}",
            "backend.xnnpack.enabled=True",
            "backend.xnnpack.extended_ops=True",
        ]
        command = [sys.executable, "-m", "executorch.extension.llm.export.export_llm"]
        overrides = [f"++{setting}" for setting in (*usual, *settings)]
        subprocess.run([*command, *overrides], cwd=folder, check=True, stdout=2)
        (folder / "weights.pth").unlink()

    return export


def by_optimum(**options: object) -> Callable[[Path, int, Path], None]:
    def install(folder: Path) -> None:
        command = [sys.executable, "-m", "uv", "--quiet", "pip", "install", "--no-deps", "--target"]
        subprocess.run([*command, str(folder), *OPTIMUM.split()], check=True)

    def export(checkpoint: Path, context: int, output: Path) -> None:
        code = (
            "from optimum.exporters.executorch import main_export\n"
            f"main_export({str(checkpoint)!r}, 'text-generation', 'xnnpack', "
            f"{str(output.parent)!r}, max_seq_len={context}, **{options!r})"
        )
        environment = {**os.environ, "PYTHONPATH": str(made_once("optimum", OPTIMUM, install))}
        subprocess.run([sys.executable, "-c", code], env=environment, check=True, stdout=2)

    return export


FUSED = "model.use_sdpa_with_kv_cache=True"
ROUTES: dict[str, Callable[[Path, int, Path], None]] = {
    "transformers": by_transformers,
    "export_llm-static": by_export_llm("model.enable_dynamic_shape=False"),
    "export_llm": by_export_llm(),
    "export_llm-fused": by_export_llm(FUSED),
    "export_llm-8da4w": by_export_llm(
        FUSED,
        "quantization.qmode=8da4w",
        "quantization.group_size=32",
        "quantization.embedding_quantize='4,32'",
    ),
    "optimum": by_optimum(),
    "optimum-fused": by_optimum(use_custom_sdpa=True, use_custom_kv_cache=True),
}


def export_of(family: str, route: str, context: int | str = 512) -> Path:
    def write(folder: Path) -> None:
        ROUTES[route](checkpoint_of(family), int(context), folder / "model.pte")

    recipe = f"{code_of(ROUTES[route])} {FAMILIES[family]} {route} {context}"
    return made_once("language-models", recipe, write) / "model.pte"


if __name__ == "__main__":
    for name in sys.argv[1:] or sys.exit(__doc__):
        print(export_of(*name.split(":")))
