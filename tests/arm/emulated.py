"""modelwhy-run, built for aarch64 against that wheel of ExecuTorch, and run under qemu."""

import fcntl
import hashlib
import io
import os
import re
import subprocess
import sys

import runner_client
import torch
from export_cache import CACHE, ROOT

PROJECT = ROOT / "tests/arm/CMakeLists.txt"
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


def built_runner():
    """One build serves every checkout with the same sources."""
    sources = [*(ROOT / "runner").rglob("*.*"), *(ROOT / "cmake").rglob("*.*"), PROJECT]
    key = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(sources) if file.is_file()))
    folder = CACHE / "arm" / key.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "modelwhy-run").exists():
            settings = (ROOT / "build/release/CMakeCache.txt").read_text()
            command = ["cmake", "-S", PROJECT.parent, "-B", folder, "-G", "Ninja", "--fresh"]
            command += ["-D", re.search("nlohmann_json_DIR:PATH=.*", settings)[0]]
            subprocess.run([*command, f"-DMODELWHY_PYTHON={sys.executable}"], check=True)
            subprocess.run(["cmake", "--build", folder, "--target", "modelwhy-run"], check=True)
    return folder / "modelwhy-run"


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
    """It starts anew after a failure. Models go to it as bytes through a pipe, as over ssh."""

    def __init__(self, cpu, folder):
        self.command = [QEMU, "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]
        self.command += ["-E", f"GLIBC_TUNABLES={SPOIL_FREED_MEMORY}", built_runner()]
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
                self.client = runner_client.Client(self.command, threads=1, piped=True, stderr=log)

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
