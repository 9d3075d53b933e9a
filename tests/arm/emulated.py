"""modelwhy-run, built for aarch64 against that wheel of ExecuTorch, and run under qemu."""

import hashlib
import json
import os
import re
import socket
import subprocess
import sys
from importlib.metadata import version

import torch
from export_cache import CACHE, ROOT

FOLDER = CACHE / "arm"
LIBRARIES = ["threadpool", "kernels_optimized", "kernels_quantized", "backend_xnnpack", "etdump"]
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


def wheel():
    release = version("executorch")
    folder = FOLDER / f"executorch-{release}"
    if not (folder / "executorch").exists():
        platform = ["--platform", "manylinux_2_28_aarch64", "--python-version", "3.11"]
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        subprocess.run(
            [*command, *platform, "--target", folder, f"executorch=={release}"], check=True
        )
    return folder / "executorch"


def json_headers():
    settings = (ROOT / "build/release/CMakeCache.txt").read_text()
    return re.search("nlohmann_json_DIR:PATH=(.*)/share/", settings)[1] + "/include"


def built_runner():
    sdk, files = wheel(), sorted((ROOT / "runner").iterdir())
    key = hashlib.sha256(b"".join(file.read_bytes() for file in files) + bytes(sdk)).hexdigest()
    runner = FOLDER / f"modelwhy-run-{key[:16]}"
    if not runner.exists():
        package = (sdk / "lib/pkgconfig/executorch.pc").read_text()
        command = ["aarch64-linux-gnu-g++", "-std=c++20", "-w", "-o", runner, "-Wl,--no-as-needed"]
        command += [file for file in files if file.suffix == ".cpp"]
        command += [*re.findall(r"-D\w+", package), "-I", sdk / "include", "-I", json_headers()]
        command += ["-I", sdk / "include/executorch/runtime/core/portable_type/c10"]
        command += ["-L", sdk / "lib", f"-Wl,-rpath,{sdk}/lib", "-lexecutorch"]
        command += [f"-lexecutorch_{name}" for name in LIBRARIES]
        subprocess.run(command, check=True)
    return runner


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
    """Speaks the protocol of runner/main.cpp. It starts anew after a failure."""

    def __init__(self, cpu, folder):
        self.command = ["qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"]
        self.command += ["-E", f"GLIBC_TUNABLES={SPOIL_FREED_MEMORY}", built_runner(), "1"]
        self.log, self.values = folder / "runner.log", folder / "values"
        self.child = None

    def start(self):
        ours, theirs = socket.socketpair()
        with ours, theirs, self.log.open("w") as log:
            self.child = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0', "sh", *map(os.fspath, self.command)],
                stdin=theirs,
                stderr=log,
            )
            self.channel = ours.makefile("rw")

    def close(self):
        if self.child:
            self.child.kill()
            self.child.wait()
            self.channel.close()
        self.child = None

    def ask(self, action, **fields):
        request = {"do": action, "session": 0, "file": str(self.values), **fields}
        print(json.dumps(request), file=self.channel, flush=True)
        reply = json.loads(self.channel.readline() or '{"error": "the runner crashed"}')
        if "error" in reply:
            raise RuntimeError(f"{action}: {reply['error']}")
        return reply

    def call(self, inputs):
        descriptions, data = zip(*map(described, inputs), strict=True)
        self.values.write_bytes(b"".join(data))
        self.ask("inputs", values=descriptions)
        self.ask("call", count=1)
        descriptions = self.ask("outputs")["values"]
        with self.values.open("rb") as file:
            return [read_tensor(description, file) for description in descriptions]

    def outputs(self, path, data, calls, **loading):
        """The outputs of each call, or the text of a failure."""
        if not self.child:
            self.start()
        request = {"model": str(path), "data": [str(data)] if data else [], "method": "forward"}
        try:
            self.ask("load", **request, trace=False, **loading)
            outputs = [self.call(inputs) for inputs in calls]
            self.ask("unload")
        except RuntimeError as error:
            self.close()
            return f"{error} {self.log.read_text()[-300:]}"
        return outputs
