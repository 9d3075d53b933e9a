"""Writes vocoder.pte: a small speech vocoder with random weights, exported the documented way.

Like most vocoders it keeps `weight_norm` on its convolutions, which is what makes the file slow.
"""

from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torch.nn.utils.parametrizations import weight_norm


def vocoder(mel_bins: int = 40, channels: int = 64) -> nn.Module:
    layers = [weight_norm(nn.Conv1d(mel_bins, channels, 7, padding=3))]
    for _ in range(2):
        upsample = nn.ConvTranspose1d(channels, channels // 2, 8, stride=4, padding=2)
        channels //= 2
        layers += [nn.LeakyReLU(0.1), weight_norm(upsample)]
        for dilation in (1, 3):
            refine = nn.Conv1d(channels, channels, 3, dilation=dilation, padding=dilation)
            layers += [nn.LeakyReLU(0.1), weight_norm(refine)]
    return nn.Sequential(*layers, weight_norm(nn.Conv1d(channels, 1, 7, padding=3)), nn.Tanh())


if __name__ == "__main__":
    torch.manual_seed(0)
    program = torch.export.export(vocoder().eval(), (torch.randn(1, 40, 200),))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    Path(__file__).with_name("vocoder.pte").write_bytes(lowered.to_executorch().buffer)
