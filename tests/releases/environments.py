"""One Python environment for each release of ExecuTorch, kept in the cache."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import export_cache

CACHE = export_cache.CACHE / "releases"
UV = Path(sys.executable).with_name("uv")
CURRENT = "1.6"

# The first wheel of each release, the torch and torchao that it was built for, and torch's CUDA.
WHEELS = {
    "0.6": ("0.6.0", "2.7.0", "0.10.0", 12),
    "0.7": ("0.7.0", "2.8.0", "0.12.0", 12),
    "1.0": ("1.0.0", "2.9.0", "0.14.0", 12),
    "1.1": ("1.1.0", "2.10.0", "0.15.0", 12),
    "1.2": ("1.2.0", "2.11.0", "0.17.0", 13),
    "1.3": ("1.3.1", "2.12.0", "0.17.0", 13),
    "1.4": ("1.4.0", "2.13.0", "0.18.0", 13),
    "1.5": ("1.5.0", "2.14.0", "0.18.0", 13),
}
RELEASES = [*WHEELS, CURRENT]

# What an export imports. The wheels ask for gigabytes more.
IMPORTED = """filelock flatbuffers fsspec jinja2 mpmath==1.3.0 networkx numpy packaging pandas
    pyyaml ruamel.yaml setuptools<80 sympy tabulate typing-extensions""".split()  # noqa: SIM905
# PyPI's torch does not load without CUDA's libraries, but never calls them here, so one set serves
# all the releases of a major version.
CUDA_12 = """cublas cuda-cupti cuda-nvrtc cuda-runtime cudnn cufft cufile curand cusolver cusparse
    cusparselt nccl nvjitlink nvshmem""".split()  # noqa: SIM905


def install(*arguments):
    command = [UV, "pip", "install", "--quiet", *arguments]
    subprocess.run(command, check=True)


def cuda_libraries(major):
    if major == 13:  # that of the tests' own torch
        return Path(sysconfig.get_path("purelib"), "nvidia")
    folder = CACHE / "cuda12"
    if not (folder / "done").exists():
        packages = [f"nvidia-{name}-cu12" for name in CUDA_12]
        install("--python", sys.executable, "--target", folder, "--no-deps", *packages)
        (folder / "done").touch()
    return folder / "nvidia"


def python_of(release):
    """The interpreter that has `release`, which is installed on first use."""
    if release == CURRENT:
        return Path(sys.executable)
    executorch, torch, torchao, cuda = WHEELS[release]
    folder = CACHE / executorch
    python = folder / "bin/python"
    if not (folder / "done").exists():
        print(f"Installing executorch {executorch}", file=sys.stderr)
        command = [UV, "venv", "--quiet", "--clear", "--python", sys.executable, folder]
        subprocess.run(command, check=True)
        install("--python", python, *IMPORTED)
        pins = [f"executorch=={executorch}", f"torch=={torch}", f"torchao=={torchao}"]
        install("--python", python, "--no-deps", *pins)
        (packages,) = folder.glob("lib/*/site-packages")
        (packages / "nvidia").symlink_to(cuda_libraries(cuda))
        (packages / "cusparselt").symlink_to("nvidia/cusparselt")  # where torch 2.7 looks
        (folder / "done").touch()
    return python
