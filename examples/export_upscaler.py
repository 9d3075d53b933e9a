"""Writes upscaler.mlpackage: a small image upscaler with random weights, for Core ML.

Its 8x8 max pools and its ranged input are two things that the Neural Engine handles badly.
"""

from pathlib import Path

import coremltools as ct
import torch
from torch import nn


def upscaler(channels: int = 24) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, channels, 3, padding=1),
        nn.MaxPool2d(8),
        nn.Conv2d(channels, channels, 3, padding=1),
        nn.Upsample(scale_factor=8),
        nn.ReLU(),
        nn.Conv2d(channels, 12, 3, padding=1),
        nn.PixelShuffle(2),
    )


if __name__ == "__main__":
    torch.manual_seed(0)
    traced = torch.jit.trace(upscaler().eval(), torch.rand(1, 3, 512, 512))
    side = ct.RangeDim(256, 1024, default=512)
    inputs = [ct.TensorType("image", (1, 3, side, side))]
    model = ct.convert(traced, inputs=inputs, minimum_deployment_target=ct.target.iOS17)
    model.save(str(Path(__file__).with_name("upscaler.mlpackage")))
