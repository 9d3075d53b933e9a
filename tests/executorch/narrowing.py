"""Small models to quantize, their samples, and NumPy's account of how two files agree."""

from functools import partial

import numpy as np
import stock
import torch
import torch.nn.functional as F
from exporting import Recipe
from torch import nn


def conv(ins, outs, taps=3, **options):
    return partial(nn.Conv2d, ins, outs, taps, padding=taps // 2, **options)


def classifier(m, x):
    x = F.hardswish(m.stem(x))
    x = x + m.narrow(m.depth(m.wide(x).relu()).relu())
    return m.head(m.last(F.max_pool2d(x, 2)).relu().amax((2, 3)))


CLASSIFIER = Recipe(
    classifier,
    ((1, 3, 64, 64),),
    {
        "stem": conv(3, 16, stride=2),
        "wide": conv(16, 64, 1),
        "depth": conv(64, 64, groups=64),
        "narrow": conv(64, 16, 1),
        "last": conv(16, 128),
        "head": partial(nn.Linear, 128, 200),
    },
)


def tokens(_):
    return torch.randint(2048, (1, 8))


def tied(m, ids):
    x = m.table(ids)
    return F.linear((x + m.down(F.gelu(m.up(x)))) / 32, m.table.weight)


TIED = Recipe(
    tied,
    (tokens,),
    {
        "table": partial(nn.Embedding, 2048, 128),
        "up": partial(nn.Linear, 128, 256),
        "down": partial(nn.Linear, 256, 128),
    },
)


def layers(count, width=256):
    return {f"f{i}": partial(nn.Linear, width, width) for i in range(count)}


def one_fragile_layer(m, x):
    """One feature of f1's input is huge and unused, which drowns the others in 8 bits."""
    x = m.f0(x)
    spiked = torch.cat([x[:, 1:], 300 + 0 * x[:, :1]], 1).abs()
    return m.f3(m.f2(F.linear(spiked, F.pad(m.f1.weight[:, 1:], (0, 1))).relu()).tanh())


FRAGILE = Recipe(one_fragile_layer, ((16, 256),), layers(4))


def calls_for(recipe, count, seed=0):
    torch.manual_seed(seed)
    return [recipe.make_inputs() for _ in range(count)]


def saved(path, calls):
    np.savez(path, *(torch.stack(arrays).numpy() for arrays in zip(*calls, strict=True)))
    return path


def outputs(path, calls, method="forward"):
    loaded = stock.load(path, method)
    return torch.cat([loaded.execute(call)[0].clone() for call in calls]).double().numpy()


def snr_between(old, new, calls, method="forward"):
    expected, actual = (outputs(path, calls, method) for path in (old, new))
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.square(expected).sum() / np.square(actual - expected).sum())


def precisions_in(report):
    return [layer["precision"] for layer in report["lossy"]["layers"]]
