"""Attention masks as models spell them, and a small BERT with its usual prologue."""

import coremltools as ct
import numpy as np
import torch
from converting import convert, mb, model, tensor, types
from torch import nn

TOKENS = 16
LOWEST = torch.finfo().min
INF = float("inf")


def inverted(mask):
    return 1 - mask.float()


# Each takes scores of [1, tokens, tokens] and a mask of [1, 1, tokens].
NAN = {
    "lowest": lambda x, m: x + inverted(m) * LOWEST,
    "infinite": lambda x, m: x + -INF * inverted(m),
    "negated": lambda x, m: x + (m.float() - 1) * -LOWEST,
    "subtracted": lambda x, m: x - inverted(m) * -LOWEST,
    "compared": lambda x, m: x + (m == 0).float() * LOWEST,
    "blended": lambda x, m: x * m + inverted(m).repeat(1, TOKENS, 1) * LOWEST,
    "tensor": lambda x, m: x + inverted(m) * torch.full((1, 1, TOKENS), LOWEST),
    "causal": lambda x, m: x + torch.full((TOKENS, TOKENS), LOWEST).triu(1) * m,
    "filled": lambda x, m: x.masked_fill(m == 0, -INF) * m,
    "cancelled": lambda x, m: x.masked_fill(m == 0, -INF) - (2 * x).masked_fill(m == 0, -INF),
    "triangle": lambda x, m: x + x.masked_fill(m == 0, LOWEST).triu(1),
    "scores": lambda x, m: x + x.relu() * LOWEST,
}
SOUND = {
    "selected": lambda x, m: x.masked_fill(m == 0, -INF),
    "scaled": lambda x, m: x.masked_fill(m == 0, LOWEST) * x.exp() / 8,
    "finite": lambda x, m: x + inverted(m) * -1e4,
    "half_lowest": lambda x, m: x + inverted(m) * -65504,
    "kept_in_fp32": lambda x, m: x + inverted(m) * -1e9,
    "dropped": lambda x, m: x + torch.where(m == 1, 0.0, inverted(m) * LOWEST),
    "two_masks": lambda x, m: (x + torch.full((TOKENS, TOKENS), -INF).triu(1)).masked_fill(
        m == 0, -INF
    ),
    "stable": lambda x, m: (y := x.masked_fill(m == 0, -INF)) - y.amax(-1, keepdim=True),
}


class Function(nn.Module):
    def __init__(self, body, *layers):
        super().__init__()
        self.body, self.layers = body, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.body(*inputs)


def traced(module, *examples):
    return torch.jit.trace(module.eval(), examples, check_trace=False)


def converted(module, precision="FLOAT16", target=ct.target.iOS17, **examples):
    """With the usual passes, and inputs of those names."""
    inputs = [ct.TensorType(name, x.shape, x.numpy().dtype.type) for name, x in examples.items()]
    return convert(
        traced(module, *examples.values()),
        target,
        inputs=inputs,
        pass_pipeline=ct.PassPipeline.DEFAULT,
        compute_precision=ct.precision[precision],
    )


def example(dtype="int32"):
    mask = (torch.arange(TOKENS) < 11).reshape(1, 1, TOKENS)
    return {
        "x": torch.linspace(-1, 1, TOKENS**2).reshape(1, TOKENS, TOKENS),
        "mask": mask.to(getattr(torch, dtype)),
    }


def attention(spelling, precision="FLOAT16", dtype="int32"):
    body = (NAN | SOUND)[spelling]
    module = Function(lambda x, mask: body(x, mask).softmax(-1) @ x)
    return converted(module, precision, **example(dtype))


def causal_at_any_length(code="causal = torch.full((n, n), torch.finfo().min).triu(1)"):
    def body(x):
        exec(code, names := {"torch": torch, "n": x.size(1)})
        return (x @ x.transpose(1, 2) + names["causal"]).softmax(-1)

    return convert(
        traced(Function(body), example()["x"]),
        inputs=[ct.TensorType("x", (1, ct.RangeDim(2, 64, default=TOKENS), TOKENS))],
        pass_pipeline=ct.PassPipeline.DEFAULT,
        compute_precision=ct.precision.FLOAT16,
    )


def three_masks():
    """Finite in fp32, but three stand-ins for 1e9 add up to more than fp16 holds."""

    def body(x, mask):
        bias = mb.mul(x=mb.sub(x=1.0, y=mask), y=-1e9)
        total = mb.add(x=mb.add(x=bias, y=bias), y=bias)
        return mb.softmax(x=mb.add(x=x, y=mb.mul(x=total, y=mask)))

    return model(body, tensor(4, 4, dtype=types.fp32), tensor(4, dtype=types.fp32))


def bert(precision, masking="before"):
    """transformers' own layers. Its newest masks do not convert, so these are the usual ones."""
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 1024, "num_attention_heads": 4}
    layers = 4 if masking == "in each layer" else 2
    net = BertModel(
        BertConfig(vocab_size=3000, num_hidden_layers=layers, attn_implementation="eager", **sizes)
    )
    positions = torch.arange(128)[None]

    def body(ids, mask):
        def bias(floor):
            return inverted(mask[:, None, None] > floor) * -1e4

        x = net.embeddings(ids, torch.zeros_like(positions), positions)
        usual = inverted(mask[:, None, None]) * LOWEST
        for i, layer in enumerate(net.encoder.layer):
            if masking == "before" or (masking == "late" and i == 0):
                x = layer(x, usual if masking == "before" else None)
            else:
                x = layer(x, bias(i) if masking == "in each layer" else bias(0))
        weights = mask[..., None].float()
        return net.pooler.dense((x * weights).sum(1) / weights.sum(1).clamp(min=1e-9))

    ones = torch.ones(1, 128, dtype=torch.int32)
    program = torch.export.export(Function(body, net).eval(), (ones, ones.clone()))
    return convert(
        program.run_decompositions({}),
        ct.target.iOS17,
        inputs=[ct.TensorType(name, (1, 128), np.int32) for name in ("ids", "mask")],
        pass_pipeline=ct.PassPipeline.DEFAULT,
        compute_precision=ct.precision[precision],
    )


def write(folder, name, *arguments):
    globals()[name](*arguments).save(str(folder / "model.mlpackage"))
