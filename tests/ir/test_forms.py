"""Every form that is offered for a convolution gives the direct form's results, in any geometry."""

import math
import random
import re
import subprocess

import pytest
import stock
import torch

AXES = {"height": ("top", "bottom"), "width": ("left", "right")}


def window_along(pick, axis, is_flat):
    """The size of the input, and the node's fields for the axis."""
    taps = 1 if is_flat else pick.choice([2, 3, 3, 3, 4, 5, 7, 11])
    stride, dilation = (
        (1, 1) if is_flat else pick.choice([(1, 1)] * 3 + [(2, 1), (3, 1), (1, 2), (1, 3)])
    )
    span = (taps - 1) * dilation + 1
    before, after = (pick.choice([0, span // 2, pick.randrange(span)]) for _ in range(2))
    size = 1 if is_flat else max(span - before - after, 1) + pick.randrange(4, 40)
    fields = {f"kernel_{axis}": taps, f"subsampling_{axis}": stride, f"dilation_{axis}": dilation}
    fields |= {f"padding_{side}": n for side, n in zip(AXES[axis], (before, after), strict=True)}
    return size, {**fields, f"adjustment_{axis}": 0}


def convolution(seed):
    pick = random.Random(seed)
    flat = pick.choice([None, None, "height", "width"])
    (height, rows), (width, columns) = (window_along(pick, axis, axis == flat) for axis in AXES)
    groups, ins, outs = pick.choice([1, 1, 2]), pick.randrange(8, 12), pick.randrange(8, 12)
    fields = {**rows, **columns, "groups": groups}
    fields |= {"group_input_channels": ins, "group_output_channels": outs}
    if pick.random() < 0.5:
        fields |= {"output_min": 0.0, "output_max": 6.0}
    shape = [pick.choice([1, 1, 3]), height, width, groups * ins]
    taps = [groups * outs, rows["kernel_height"], columns["kernel_width"], ins]
    arguments = ["%x", "%w", *["%b"] * pick.randrange(2), *(f"{k}={v}" for k, v in fields.items())]
    text = f"""input %x: f32{shape}
        const %w: f32{taps} = ...
        const %b: f32[{taps[0]}] = ...
        %y = XNNConv2d({", ".join(arguments)})
        return %y"""
    return text, shape


@pytest.mark.parametrize("seed", range(60))
def test_the_forms_of_a_convolution(modelwhy, tmp_path, seed):
    text, shape = convolution(seed)
    source, old, new = (tmp_path / name for name in ("layer.ir", "old.pte", "new.pte"))
    source.write_text(text)

    def opt(*flags):
        command = [f"{modelwhy.path}-opt", source, "--passes", "winograd,as-matmul", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    torch.manual_seed(seed)
    calls = [[torch.randn(shape)]]
    opt("-o", old)
    corner = calls[0][0].clone()
    corner[:, -1, -1] = math.nan
    if stock.load(old).execute([corner])[0].isfinite().all() and "output_min" not in text:
        calls.append([corner])  # no window reaches it
    for form in re.findall(r"offers (.*)", opt()):
        assert " changed 1" in opt("--form", form, "-o", new), (form, text)
        assert stock.largest_error(stock.load(old), stock.load(new), calls) <= 5e-5, (form, text)


def test_the_cases_reach_every_kind_of_form(modelwhy, tmp_path):
    offered = set()
    for seed in range(60):
        (tmp_path / "layer.ir").write_text(convolution(seed)[0])
        command = [f"{modelwhy.path}-opt", tmp_path / "layer.ir", "--passes", "winograd,as-matmul"]
        offered |= set(re.findall(r"offers (.*)", subprocess.check_output(command, text=True)))
    kinds = {"matmul", "winograd 6x1", "winograd 1x4", "winograd 4x4", "winograd 2x2 grouped"}
    assert kinds <= offered
