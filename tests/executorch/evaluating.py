"""The reference evaluator, through modelwhy-opt."""

import subprocess

import numpy as np
import torch


def evaluated(tool, model, inputs, folder):
    """The results as doubles, or else the line that says why there are none."""
    arrays = folder / "inputs.npz"
    np.savez(arrays, *(tensor.numpy() for tensor in inputs))
    for stale in folder.glob("inputs.npz.*"):
        stale.unlink()
    command = [f"{tool}-opt", model, "--evaluate", arrays]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 2:
        return result.stderr.strip()
    assert result.returncode == 0, result.stderr
    count = len(list(folder.glob("inputs.npz.*")))
    return [torch.from_numpy(np.load(f"{arrays}.{number}.npy")) for number in range(count)]
