"""What a program computes in double precision, and how far rounding alone could move that."""

import contextlib
import functools

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

SHAKEN_RUNS = 4
# These may be rearranged, or padded with zeros, and zero times infinity is NaN.
MIXING = ("mm", "convolution", "norm", "upsample", "avg_pool", "var", "dot", "mv")


def floats_in(tree):
    return [x for x in tree_leaves(tree) if torch.is_tensor(x) and x.is_floating_point()]


class Watch(TorchDispatchMode):
    """Notes whether the run stays within what is promised for `dtype`."""

    def __init__(self, dtype):
        super().__init__()
        self.largest = torch.finfo(dtype).max
        self.promised = True

    def overflows(self, x):
        return bool((x.abs() > self.largest).any())

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        result = op(*arguments, **options or {})
        name = op.overloadpacket.__name__
        if "empty" not in name and any(x.isnan().any() for x in floats_in(result)):
            self.promised = False
        factors = floats_in(arguments[1:] if name == "addmm" else arguments)
        if any(part in name for part in MIXING) and any(map(self.overflows, factors)):
            self.promised = False
        return result


class Shake(TorchDispatchMode):
    """Gives every operand an error of about one rounding.

    Like real rounding, it spares small whole numbers and eighths, and keeps equal values equal.
    """

    def __init__(self, dtype, seed):
        super().__init__()
        self.eps = max(torch.finfo(dtype).eps, torch.finfo(torch.float32).eps)
        self.dtype, self.seed = dtype, seed

    def shaken(self, x):
        if not x.is_floating_point():
            return x
        noise = 2 * (x.float().view(torch.int32).double() * (self.seed + 1.618)).sin()
        is_exact = (x * 8 == (x * 8).round()) & (x.to(self.dtype) == x) & (x.abs() < 2 / self.eps)
        return x.where(is_exact, (x * (1 + self.eps * noise)).to(x.dtype))

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        if not op.is_view and not op._schema.is_mutable:
            arguments = tree_map_only(torch.Tensor, self.shaken, arguments)
        return op(*arguments, **options or {})


class Truth:
    def __init__(self, program, calls):
        self.program, self.calls = program, calls

    def run(self, mode):
        model = self.program.module(torch.float64)
        for call in self.calls:
            inputs = [x.double().clone() if x.is_floating_point() else x for x in call]
            versions = [x._version for x in inputs]
            with torch.no_grad(), mode:
                results = model(*inputs)
            updated = [
                x for x, version in zip(inputs, versions, strict=True) if x._version != version
            ]
            yield [x.clone() for x in (*updated, *results)]  # as the exported method returns them

    def is_defined(self):
        """Whether PyTorch takes the calls."""
        try:
            return bool(self.unpromised)
        except (RuntimeError, IndexError, ValueError):
            return False

    @functools.cached_property
    def unpromised(self):
        return list(self.run(contextlib.nullcontext()))

    @functools.cached_property
    def exact(self):
        """For each call its results, or None if nothing is promised for it."""
        watch, results = Watch(self.program.dtype), []
        for outputs in self.run(watch):
            results.append(outputs if watch.promised else None)
            watch.promised = watch.promised or not self.program.states
        return results

    @functools.cached_property
    def shaken(self):
        return [list(self.run(Shake(self.program.dtype, seed))) for seed in range(SHAKEN_RUNS)]
