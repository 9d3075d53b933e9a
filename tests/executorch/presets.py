"""What ExecuTorch's build accepts. Its wheel lacks the CMake files, so their rules are listed here.

They are from tools/cmake/preset/default.cmake at cff6f4dd32 (August 2026). Set EXECUTORCH_SOURCE
to a checkout, and CMake runs that file on each set of flags too.
"""

import os
import subprocess
import tempfile
from pathlib import Path

# Each option that modelwhy names, with those that it requires and that are off by default.
REQUIRED = {
    "BUILD_ARM_BAREMETAL": [],
    "BUILD_COREML": [],
    "BUILD_CUDA": ["BUILD_EXTENSION_TENSOR"],
    "BUILD_ENN": [],  # CMakeLists.txt reads it, and no preset declares it
    "BUILD_EXTENSION_LLM": [],
    "BUILD_EXTENSION_TENSOR": [],
    "BUILD_KERNELS_LLM": ["BUILD_KERNELS_OPTIMIZED"],
    "BUILD_KERNELS_OPTIMIZED": [],
    "BUILD_KERNELS_QUANTIZED": [],
    "BUILD_METAL": ["BUILD_EXTENSION_TENSOR"],
    "BUILD_MLX": ["BUILD_EXTENSION_LLM"],  # by backends/mlx/CMakeLists.txt
    "BUILD_MPS": [],
    "BUILD_NEURON": [],
    "BUILD_NXP_NEUTRON": [],
    "BUILD_OPENVINO": [],
    "BUILD_QNN": ["BUILD_EXTENSION_TENSOR"],
    "BUILD_VGF": [],
    "BUILD_VULKAN": [],
    "BUILD_XNNPACK": [],
    "SELECT_OPS_LIST": [],
    "XNNPACK_ENABLE_WEIGHT_CACHE": [],
}


def passes_presets(source, flags, names):
    files = [
        source / "tools/cmake" / name for name in ("common/preset.cmake", "preset/default.cmake")
    ]
    text = files[1].read_text() + (source / "CMakeLists.txt").read_text()
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "check.cmake")
        script.write_text("".join(f'include("{file}")\n' for file in files))
        command = ["cmake", f"-DPROJECT_SOURCE_DIR={source}", *flags, "-P", script]
        status = subprocess.run(command, check=False).returncode
    return status == 0 and all(f"EXECUTORCH_{name}" in text for name in names)


def is_accepted(flags):
    ours = [flag for flag in flags if flag.startswith("-DEXECUTORCH_")]
    names = {flag.removeprefix("-DEXECUTORCH_").partition("=")[0] for flag in ours}
    source = os.environ.get("EXECUTORCH_SOURCE")
    if source and not passes_presets(Path(source), flags, names):
        return False
    return all(name in REQUIRED and names.issuperset(REQUIRED[name]) for name in names)
