"""Judges a repair on awkward inputs: is it about as close to the true result as the old file?"""

import torch
from exporting import Net

# How much further off than the old file, and how many roundings of the output's size beyond that.
TIMES_AS_FAR = 4
ROUNDINGS = {torch.float32: 16, torch.float16: 2}


def outputs_of(method, calls):
    return [[y.clone() for y in method.execute([x.clone() for x in call])] for call in calls]


def true_outputs(recipe, call):
    torch.manual_seed(0)  # as for the export
    model = Net(recipe.function, recipe.members, recipe.buffers).eval().to(recipe.dtype).double()
    with torch.no_grad():
        outputs = model(*(x.double() if x.is_floating_point() else x for x in call))
    return outputs if isinstance(outputs, tuple | list) else [outputs]


def same(a, b):
    return (a == b) | (a.isnan() & b.isnan())


def fault(true, old, new, exact):
    if new.shape != old.shape:
        return f"has the shape {list(new.shape)}"
    if exact or not old.is_floating_point():
        return "" if same(old, new).all() else "is not the old file's"
    rounding = ROUNDINGS[old.dtype] * torch.finfo(old.dtype).eps
    old, new = old.double(), new.double()
    finite = true.isfinite() & old.isfinite()
    if not (same(new, old) | same(new, true))[~true.isfinite()].all():
        return "hides a NaN or an infinity"
    if not new[finite].isfinite().all():
        return "is not finite"
    if not finite.any():
        return ""
    before, after = ((y - true)[finite].abs().max() for y in (old, new))
    allowed = TIMES_AS_FAR * before + rounding * true[finite].abs().max()
    return f"is {after:.2g} off, and was {before:.2g}" if after > allowed else ""


def faults(recipe, calls, old, new, exact):
    for number, (call, before, after) in enumerate(zip(calls, old, new, strict=True)):
        for slot, three in enumerate(zip(true_outputs(recipe, call), before, after, strict=True)):
            if text := fault(*three, exact):
                yield f"output {slot} of call {number} {text}"
