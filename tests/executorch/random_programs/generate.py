"""Draws a kind of file and a few idioms from a seed."""

import random

import torch

from . import arithmetic as a
from . import layers
from . import movement as m
from .builder import Builder
from .fragile import FRAGILE
from .less_work import BY_SEED, LESS_WORK
from .program import Program

# Each idiom with its odds.
ANY_ORDER = {
    a.unary: 4,
    a.root_or_logarithm: 2,
    a.binary: 5,
    a.with_number: 3,
    a.activation: 2,
    a.channel_norm: 3,
    a.reduction: 4,
    m.join: 3,
    m.copy: 1,
    layers.convolution: 4,
    layers.depthwise: 1,
    layers.narrow: 1,
    layers.transposed_convolution: 2,
    layers.pooling: 3,
    layers.resize: 2,
}
PURE = ANY_ORDER | {
    a.with_filling: 2,
    a.selection: 2,
    a.casts: 2,
    a.repeated_work: 1,
    a.constant_work: 1,
    a.softmax: 2,
    a.layer_norm: 2,
    m.reshape: 4,
    m.permute: 3,
    m.between_permutes: 2,
    m.cut: 3,
    m.split: 2,
    m.pad: 2,
    m.expand: 2,
    m.gather: 2,
    m.row_writes: 1.5,
    layers.linear: 4,
    layers.product: 3,
    layers.product_and_sum: 1,
    layers.multiply_and_sum: 2,
    layers.shared_weight: 1,
    layers.recurrence: 0.15,
    layers.large_linear: 0.3,
    layers.fused_projection: 1,
    layers.attention: 1.5,
    layers.masked_softmax: 3,
}
WITH_EFFECTS = PURE | {
    m.running_state: 2,
    m.window_state: 1,
    m.cache: 2,
    m.updated_input: 1.5,
    m.branch: 1,
    m.loop: 0.3,
}
# Most kernels refuse channels-last tensors.
CHANNELS_LAST = ANY_ORDER | {m.memory_format: 3, m.permute: 2, m.reshape: 1, m.pad: 1, m.cut: 1}
QUANTIZED = PURE | {layers.linear: 25, layers.convolution: 15}

KINDS = {"plain": 60, "dynamic": 18, "half": 7, "rare type": 2, "quantized": 5, "nhwc": 8}
FRAGILE_KINDS = {"plain": 45, "dynamic": 25, "half": 28, "rare type": 2}
ASKING_FOR_LESS = "--allow", "kernels", "--plan"  # the judge draws the plan


def generate(seed):
    rng = random.Random(seed)
    is_fragile = seed % 4 == 0
    asks_for_less = seed % 20 in (6, 14)
    kinds = FRAGILE_KINDS if is_fragile else KINDS
    (kind,) = rng.choices(list(kinds), kinds.values())
    program = Program(
        delegate=kind == "quantized" or rng.random() < 0.3,
        planned=rng.random() < 0.9,
        channels_last=kind == "nhwc" and rng.random() < 0.8,
        flags=rng.choice([(), (), ("--runtime", "1.6")]),
    )
    if kind == "dynamic":
        # Bounds that equal a fixed size, or each other, are the ones that can be mistaken.
        program.ranges = {"n": (rng.choice((2, 4)), rng.choice((8, 12, 16)))}
        if rng.random() < 0.3:
            program.ranges["k"] = (3, rng.choice((8, program.ranges["n"][1])))
    if kind in ("half", "rare type"):
        rare = rng.choice((torch.bfloat16, torch.float64))
        program.dtype = torch.float16 if kind == "half" else rare
    if kind == "quantized":
        program.quantize = rng.choice(("static", "dynamic"))
    idioms = {"nhwc": CHANNELS_LAST, "quantized": QUANTIZED}.get(kind, WITH_EFFECTS)

    builder = Builder(program, rng)
    if kind == "nhwc":
        layers.images(builder, 2)
    wanted = [idioms] * rng.randint(2, 4)
    if is_fragile:
        wanted[:2] = rng.sample([FRAGILE, rng.choice((FRAGILE, idioms))], 2)
    if asks_for_less:
        wanted[:2] = [BY_SEED.get(seed % 160) or BY_SEED.get(seed % 80, LESS_WORK)]
        program.flags += ASKING_FOR_LESS
    with torch.no_grad():
        for odds in wanted:
            while not builder.attempt(rng.choices(list(odds), odds.values())[0]):
                pass
    builder.finish()
    used = {size for spec in program.inputs.values() for size in spec.shape}
    if asks_for_less and not used & program.ranges.keys():
        program.ranges = {}
    return program
