"""Pretrained models as people ship them, each with its ETRecord and an ETDump."""

import numpy as np
import torch
from export_cache import code_of, made_once
from recording import record

CACHE_LENGTH = 64
TOKENS = 20
PAIRS, LENGTH = 2, 48
MOST_PAIRS, MOST_LENGTH = 8, 256


def ship(programs, folder, calls):
    """Writes model.pte, model.etrecord, model.etdump of `calls`, and METHOD.npz for each."""
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

    program = to_edge_transform_and_lower(
        programs,
        partitioner=[XnnpackPartitioner()],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
        generate_etrecord=True,
    ).to_executorch()
    (folder / "model.pte").write_bytes(program.buffer)
    program.get_etrecord().save(str(folder / "model.etrecord"))
    for name, inputs in dict(calls).items():
        np.savez(folder / f"{name}.npz", *(tensor.numpy() for tensor in inputs))
    record(folder / "model.pte", folder / "model.etdump", calls, tensor_bytes=0)


class Encoder(torch.nn.Module):
    def __init__(self, whisper):
        super().__init__()
        self.encoder = whisper.model.encoder

    def forward(self, input_features):
        return self.encoder(input_features).last_hidden_state


class Decoder(torch.nn.Module):
    """One token, with a cache for self-attention alone, as in the usual exports."""

    def __init__(self, whisper):
        from transformers import StaticCache

        super().__init__()
        self.decoder, self.head, self.config = (
            whisper.model.decoder,
            whisper.proj_out,
            whisper.config,
        )
        self.cache = StaticCache(config=self.config, max_cache_len=CACHE_LENGTH)
        heads = self.config.decoder_attention_heads
        self.cache.early_initialization(
            1, heads, self.config.d_model // heads, torch.float32, "cpu"
        )
        for i, layer in enumerate(self.cache.layers):
            self.register_buffer(f"keys_{i}", layer.keys, persistent=False)
            self.register_buffer(f"values_{i}", layer.values, persistent=False)
            self.register_buffer(f"length_{i}", layer.cumulative_length, persistent=False)

    def forward(self, token, encoded, position):
        from transformers import DynamicCache, EncoderDecoderCache

        for layer in self.cache.layers:
            layer.cumulative_length.copy_(position[0])
        states = self.decoder(
            input_ids=token,
            encoder_hidden_states=encoded,
            past_key_values=EncoderDecoderCache(self.cache, DynamicCache()),
            position_ids=position[None],
            use_cache=True,
        )
        return self.head(states[0])


def write_whisper(folder):
    from transformers import WhisperForConditionalGeneration

    torch.manual_seed(0)
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").float().eval()
    audio = (torch.randn(1, 80, 3000),)
    with torch.no_grad():
        encoded = Encoder(model)(*audio)
        steps = [(torch.tensor([[50258]]), encoded, torch.tensor([i])) for i in range(TOKENS)]
        programs = {
            "encoder": torch.export.export(Encoder(model), audio),
            "decoder": torch.export.export(Decoder(model), steps[0], strict=True),
        }
    clip = [("encoder", audio), *(("decoder", step) for step in steps)]
    ship(programs, folder, clip * 3)


class Scorer(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, token_type_ids):
        return self.model(input_ids, attention_mask, token_type_ids).logits


def write_reranker(folder):
    from transformers import AutoModelForSequenceClassification

    torch.manual_seed(0)
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model = Scorer(AutoModelForSequenceClassification.from_pretrained(name)).eval()
    ids = torch.randint(1000, 20000, (PAIRS, LENGTH))
    inputs = (ids, torch.ones_like(ids), torch.zeros_like(ids))
    axes = {
        0: torch.export.Dim("batch", max=MOST_PAIRS),
        1: torch.export.Dim("length", min=2, max=MOST_LENGTH),
    }
    with torch.no_grad():
        program = torch.export.export(model, inputs, dynamic_shapes=(axes,) * 3)
    ship({"forward": program}, folder, [("forward", inputs)] * 12)


def whisper():
    """The folder of whisper-tiny, recorded for three clips of TOKENS tokens."""
    return made_once("pretrained", code_of(write_whisper), write_whisper)


def reranker():
    """The folder of a MiniLM reranker of any batch and length, recorded at PAIRS by LENGTH."""
    return made_once("pretrained", code_of(write_reranker), write_reranker)
