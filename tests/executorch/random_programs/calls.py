"""The inputs that a program is tried on."""

import math

import torch


def ordinary_calls(program, random):
    """Ordinary values at several sizes, zeros, masks all on and all off, and large values."""
    large = 30 if program.dtype == torch.float16 else 1000
    settings = [(0.5, 1, 0.3), (1, 0, 0.3), (0, 1, 0), (1, 1, 1), (0.3, 1, 0.6), (0.8, large, 0.3)]
    return [
        program.make_inputs(program.sizes(share), random, gain=gain, masked=masked)
        for share, gain, masked in settings
    ]


def with_floats(program, random, change):
    """An ordinary call whose plain floats are changed in place, which keeps their strides."""
    call = program.make_inputs(program.sizes(1), random)
    for x, spec in zip(call, program.inputs.values(), strict=True):
        if spec.kind == "normal":
            x.copy_(change(x.double()))
    return call


def first_is_nan(x):
    x = x.flatten().clone().view(x.shape)
    x.view(-1)[:1] = math.nan
    return x


FLOATS = {
    "whole numbers": lambda x: (3 * x).round(),
    "ones": torch.ones_like,
    "equal values": lambda x: torch.full_like(x, 0.7),
    "a large mean": lambda x: 1000 + (10 * x).round() / 2,
    "pixels": lambda x: (255 * x.sigmoid()).round(),
    "a wide spread": lambda x: (30 * x).round(),
    "fp16's range": lambda x: (3000 * x).clamp(-60_000, 60_000),
    "a NaN": first_is_nan,
}


def make_trials(program):
    """By name, the calls of each trial. Every trial starts from a freshly loaded file."""
    random = torch.Generator().manual_seed(1)
    trials = {"ordinary": ordinary_calls(program, random)}
    for name, change in FLOATS.items():
        trials[name] = [with_floats(program, random, change)]
    if "int8" in program.flags:
        del trials["a NaN"]  # which no integer can hold
    # The runtime does not hold a call to the lower bounds of the export.
    for name in program.ranges:
        for size in (1, 0):
            sizes = program.sizes(1) | {name: size}
            trials[f"{name}={size}"] = [
                program.make_inputs(s, random) for s in (sizes, program.sizes(0.5))
            ]
    return trials
