"""Random chains of nodes that slide along the height of an image, as text."""

import random
import subprocess


def fields_of(**values):
    return ", ".join(f"{name}={value}" for name, value in values.items())


def paddings(pick, span):
    sides = ("top", "bottom", "left", "right")
    return {f"padding_{side}": pick.randrange(span) for side in sides}


def convolution(pick, x, number):
    kind = pick.choice(["Conv2d", "Conv2d", "DepthwiseConv2d", "ConvTranspose2d"])
    taps, stride, dilation = pick.randrange(1, 5), pick.choice([1, 1, 2, 3]), pick.choice([1, 1, 2])
    groups = 4 if kind == "DepthwiseConv2d" else 1
    sizes = {"kernel_height": taps, "kernel_width": 1, "subsampling_height": stride}
    sizes |= {"subsampling_width": 1, "dilation_height": dilation, "dilation_width": 1}
    sizes |= paddings(pick, (taps - 1) * dilation + 1) | {"padding_left": 0, "padding_right": 0}
    sizes["adjustment_height"] = pick.randrange(stride) if kind == "ConvTranspose2d" else 0
    channels = dict.fromkeys(("group_input_channels", "group_output_channels"), 4 // groups)
    weight = f"const %w{number}: f32[{4 // groups},{taps},1,4] = ..."
    return [weight], f"XNN{kind}({x}, %w{number}, {fields_of(**sizes, groups=groups, **channels)})"


def pool(pick, x, _):
    kind, taps = pick.choice(["Max", "Avg"]), pick.randrange(2, 5)
    sizes = {"pooling_height": taps, "pooling_width": 1, "stride_height": pick.randint(1, taps)}
    sizes |= {"stride_width": 1, "dilation_height": 1, "dilation_width": 1}
    sizes |= paddings(pick, taps) | {"padding_left": 0, "padding_right": 0}
    return [], f"XNN{kind}Pooling2d({x}, {fields_of(**sizes)})"


def pad(pick, x, _):
    before, after = (f"[0,{pick.randrange(4)},0,0]" for _ in range(2))
    amounts = fields_of(pre_paddings=before, post_paddings=after, padding_value=0.5)
    return [], f"XNNStaticConstantPad({x}, {amounts})"


def residual(_, x, number):
    return [f"%t{number} = XNNTanh({x})"], f"XNNAdd({x}, %t{number})"


def chain(seed):
    """With the shape of its input."""
    pick = random.Random(seed)
    shape = [pick.choice([1, 1, 2, 13]), pick.randrange(120, 200), 3, 4]
    lines, x = [f"input %x: f32{shape}"], "%x"
    if pick.random() < 0.3:
        height = pick.choice([shape[1] * 2, shape[1] * 4, shape[1] + 7])
        lines.append(f"%large = XNNStaticResizeBilinear2D(%x, new_height={height}, new_width=5)")
        x = "%large"
    for number in range(pick.randint(2, 4)):
        before, node = pick.choice([convolution] * 3 + [pool, pad, residual])(pick, x, number)
        x = f"%y{number}"
        lines += [*before, f"{x} = {node}"]
    if pick.random() < 0.5:
        lines.append(f"%planes = XNNStaticTranspose({x}, perm=[0,3,1,2])")
        x = "%planes"
    return "\n".join([*lines, f"return {x}, %y0"]), shape


def whole_and_banded(opt, seed, folder):
    """The two files, the input's shape, and the banded graph as text."""
    text, shape = chain(seed)
    source, old, new = (folder / f"{seed}.{name}" for name in ("ir", "old.pte", "new.pte"))
    source.write_text(text)
    subprocess.check_output([opt, source, "-o", old])
    bands = "--passes", "bands", "--bands", str(random.Random(seed).choice([2, 3, 6, 11, 27]))
    return old, new, shape, subprocess.check_output([opt, source, *bands, "-o", new], text=True)
