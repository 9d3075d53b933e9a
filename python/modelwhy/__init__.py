"""Says why an ExecuTorch or Core ML model is slow, and writes a faster one.

print(modelwhy.explain(program))
modelwhy.fix(program, "model.pte")
"""

from ._call import Samples
from ._commands import bisect, check, compare, device, explain, fix, kernels, ops, profile, size
from ._executable import CheckFailed, Error, InputError
from .lineup import Lineup
from .results import (
    Bisection,
    Check,
    Comparison,
    DeviceCheck,
    Explanation,
    Finding,
    Kernels,
    Op,
    OpListing,
    Profile,
    Repair,
    Size,
)

__all__ = [
    "Bisection",
    "Check",
    "CheckFailed",
    "Comparison",
    "DeviceCheck",
    "Error",
    "Explanation",
    "Finding",
    "InputError",
    "Kernels",
    "Lineup",
    "Op",
    "OpListing",
    "Profile",
    "Repair",
    "Samples",
    "Size",
    "bisect",
    "check",
    "compare",
    "device",
    "explain",
    "fix",
    "kernels",
    "ops",
    "profile",
    "size",
]
