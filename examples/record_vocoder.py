"""Writes vocoder.etdump: ExecuTorch's own trace of ten calls of vocoder.pte."""

import os
from pathlib import Path

import torch
from executorch.runtime import Runtime

if __name__ == "__main__":
    model = Path(__file__).with_name("vocoder.pte")
    program = Runtime.get().load_program(model, enable_etdump=True)
    method = program.load_method("forward")
    for _ in range(10):
        method.execute([torch.randn(1, 40, 200)])
    program.write_etdump_result_to_file(str(model.with_suffix(".etdump")), os.devnull)
