"""The runner that modelwhy sends to an aarch64 device, run under qemu."""

import io
import os
import shutil

import runner_client
import torch
from export_cache import ROOT

KIT = ROOT / "build/release/devices/linux-aarch64"
QEMU = os.environ.get("MODELWHY_QEMU", "qemu-aarch64")
# ExecuTorch's numbers for the scalar types.
TYPES = {
    0: torch.uint8,
    1: torch.int8,
    3: torch.int32,
    4: torch.int64,
    5: torch.float16,
    6: torch.float32,
    11: torch.bool,
}
# Freed memory is overwritten, so that reading it shows. glibc's cache of small blocks skips that.
SPOIL_FREED_MEMORY = "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"


def is_at_hand():
    return bool(shutil.which(QEMU)) and KIT.is_dir()


def described(tensor):
    order = tensor.dim_order()
    data = tensor.permute(order).reshape(-1).view(torch.uint8).numpy().tobytes()
    (number,) = [number for number, dtype in TYPES.items() if dtype == tensor.dtype]
    return {"type": number, "sizes": tensor.shape, "dim_order": order, "bytes": len(data)}, data


def read_tensor(description, file):
    order = description["dim_order"]
    tensor = torch.empty([description["sizes"][i] for i in order], dtype=TYPES[description["type"]])
    file.readinto(tensor.view(-1).view(torch.uint8).numpy())
    return tensor.permute([order.index(axis) for axis in range(len(order))])


class Runner:
    """It starts anew after a failure."""

    def __init__(self, cpu, folder):
        self.command = [QEMU, "-cpu", cpu, "-E", f"GLIBC_TUNABLES={SPOIL_FREED_MEMORY}"]
        self.command += [KIT / "glibc/ld.so", "--library-path", KIT / "glibc", KIT / "modelwhy-run"]
        self.log = folder / "runner.log"
        self.client = None

    def close(self):
        if self.client:
            self.client.close()
        self.client = None

    def call(self, inputs):
        descriptions, data = zip(*map(described, inputs), strict=True)
        self.client.ask("inputs", b"".join(data), values=descriptions)
        self.client.ask("call", count=1)
        reply = self.client.ask("outputs")
        file = io.BytesIO(reply["bytes"])
        return [read_tensor(description, file) for description in reply["values"]]

    def start(self):
        if not self.client:
            with self.log.open("w") as log:
                self.client = runner_client.Client(self.command, threads=1, stderr=log)

    def trace(self, path, inputs):
        """The ETDump of one call."""
        self.start()
        self.client.load([path], trace=True)
        self.call(inputs)
        return self.client.ask("trace")["bytes"]

    def outputs(self, path, data, calls, **loading):
        """The outputs of each call, or the text of a failure."""
        self.start()
        try:
            self.client.load([path, data] if data else [path], **loading)
            outputs = [self.call(inputs) for inputs in calls]
            self.client.ask("unload")
        except RuntimeError as error:
            self.close()
            return f"{error} {self.log.read_text()[-300:]}"
        return outputs
