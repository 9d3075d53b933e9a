"""Random programs of the ops that the cures look for and their near misses, judged by PyTorch.

usage: random_cures.py [--first SEED] [--count N] [--keep FOLDER]

Rates that make the CPU slow stand in for large tensors, so that a cure pays on small ones.
"""

import json
import sys

import coremltools as ct
import numpy as np
import torch
from converting import convert, mb, types
from coremltools.converters.mil.mil import Function, Program
from coremltools.optimize import coreml as cto
from random_trials import ROOT, check_package, fix, main
from repairing import assert_close, passes_of
from torch_mil import Package, rounded

ROUNDING = {"wide-strides", "long-kernels", "running-sums", "recurrences", "polynomials"}
ROUNDING |= {"channels-first", "direct-int4"}
DUE_PASSES = ROUNDING | {
    "long-axes",
    "gathers",
    "small-integers",
    "repeated-heads",
    "broadcasts",
    "prologue",
}


class Sites:
    """Each public method gives the shape of an input, and a function of it that holds one site."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.target = self.pick(ct.target.iOS16, ct.target.iOS17, ct.target.iOS18, ct.target.iOS18)
        self.dtype = self.pick(*[np.float16] * 5, np.float32)
        self.magnifies = False

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def weights(self, *shape, terms=None):
        terms = terms or np.prod(shape[1:])
        return (self.random.uniform(-1, 1, shape) / terms**0.5).astype(self.dtype)

    def bias(self, size):
        return self.pick({}, {"bias": self.weights(size)})

    def padding(self, axes, most):
        pads = [self.between(0, most) for _ in range(2 * axes)]
        return self.pick(
            {"pad_type": "valid"}, {"pad_type": "same"}, {"pad_type": "custom", "pad": pads}
        )

    def linear(self, x, width=None):
        width = width or x.shape[-1]
        return mb.linear(x=x, weight=self.weights(width, x.shape[-1]), **self.bias(width))

    def long_kernel(self):
        kernel = self.pick([16], [15], [47], [128], [32, 1], [70, 3], [2, 33], [17, 17], [40, 20])
        strides, dilations = ([self.pick(1, 1, 2, 3) for _ in kernel] for _ in range(2))
        groups = self.pick(1, 1, 2, 4)
        sizes = [(k - 1) * d + self.between(1, 9) for k, d in zip(kernel, dilations, strict=True)]
        options = {"strides": strides, "dilations": dilations, "groups": groups, **self.bias(4)}
        options |= self.padding(len(kernel), 9) | {"weight": self.weights(4, 4 // groups, *kernel)}
        return (self.pick(1, 2), 4, *sizes), lambda x: mb.conv(x=x, **options)

    def wide_stride(self):
        strides = self.pick([16], [9], [8], [16, 1], [2, 10], [9, 12], [1], [1, 2])
        kernel = [self.pick(s, 2 * s, s + 3, max(s - 2, 1), 2 * s + 17) for s in strides]
        groups, pads = (
            self.pick(1, 1, 2),
            [self.between(0, (k - 1) // 2) for k in kernel for _ in "ab"],
        )
        options = {
            "strides": strides,
            "groups": groups,
            "weight": self.weights(4, 6 // groups, *kernel, terms=8),
        }
        options |= self.pick({}, {"pad_type": "custom", "pad": pads}) | self.bias(6)
        return (
            self.pick(1, 2),
            4,
            *(self.between(1, 5) for _ in kernel),
        ), lambda x: mb.conv_transpose(x=x, **options)

    def long_input(self):
        taps = self.pick(1, 4, 10)
        options = {
            "strides": [self.pick(4, 8)],
            "dilations": [self.pick(1, 2)],
            **self.padding(1, taps - 1),
        }
        weight = self.weights(32, 1, taps)
        return (1, 1, self.pick(65536, 65537, 140001)), lambda x: mb.reduce_mean(
            x=mb.conv(x=x, weight=weight, **options), axes=[1], keep_dims=True
        )

    def gather(self):
        shape = [self.between(2, 12) for _ in range(self.between(2, 4))]
        axis = self.between(-len(shape), len(shape) - 1)
        size = shape[axis]
        lists = (
            np.arange(size)[:: self.pick(1, 2, -1)],
            self.random.integers(-size, size, self.pick(1, 3, 30, (2, 3))),
        )
        indices = self.pick(*lists).astype(np.int32)
        if self.pick(0, 0, 1):
            indices = self.random.integers(0, size, shape).astype(np.int32)
            return shape, lambda x: mb.gather_along_axis(
                x=self.linear(x), indices=indices, axis=axis
            )
        return shape, lambda x: mb.gather(
            x=self.linear(x),
            indices=indices % size if self.target < ct.target.iOS17 else indices,
            axis=axis,
        )

    def patches(self):
        shape = self.pick(1, 2), self.between(1, 3), self.between(8, 12), self.between(8, 12)
        kernel, strides, dilations = (
            [self.between(*ends) for _ in "hw"] for ends in ((1, 3), (1, 2), (1, 2))
        )
        places = torch.arange(float(np.prod(shape))).reshape(shape)
        indices = torch.nn.functional.unfold(places, kernel, dilations, 0, strides).int().numpy()
        if self.pick(0, 0, 0, 1):
            indices.flat[self.between(0, indices.size - 1)] = 1

        def site(x):
            flat = mb.gather(
                x=mb.reshape(x=self.linear(x), shape=[-1]), indices=indices.reshape(-1)
            )
            return mb.reshape(x=flat, shape=indices.shape)

        return shape, site

    def running_sum(self):
        shape = [self.pick(1, 3, 20) for _ in range(self.between(2, 4))]
        flags = {name: self.pick(False, True) for name in ("exclusive", "reverse")}
        return shape, lambda x: mb.cumsum(
            x=self.linear(x), axis=self.between(-1, len(shape) - 1), **flags
        )

    def counted_mask(self):
        def site(x):
            first = self.linear(x)
            mask = mb.cast(x=mb.greater(x=x, y=self.dtype(0.3)), dtype="int32")
            for _ in range(self.between(1, 3)):
                mask = self.pick(
                    lambda m: mb.sub(x=1, y=m),
                    lambda m: mb.mul(x=m, y=self.pick(-3, 700, 2049)),
                    lambda m: mb.cumsum(x=m, axis=1),
                    lambda m: mb.add(x=m, y=mb.reduce_sum(x=m, axes=[1], keep_dims=True)),
                    lambda m: mb.maximum(x=m, y=np.arange(9, dtype=np.int32)),
                )(mask)
            mask = self.pick(lambda: mask, lambda: mb.equal(x=mask, y=self.pick(1, 2049)))()
            sizes = mb.cast(x=mask, dtype=types.builtin_to_string(x.dtype))
            return mb.mul(x=first, y=mb.clip(x=sizes, alpha=self.dtype(-9), beta=self.dtype(9)))

        return (2, 9), site

    def recurrence(self):
        self.target = max(self.target, ct.target.iOS17)  # the first with an LSTM in fp16
        self.magnifies = True
        direction = self.pick("forward", "reverse", "bidirectional")
        suffixes, batch = ("", "_back")[: 1 + (direction == "bidirectional")], self.pick(1, 3)
        parts = {f"initial_{name}": self.weights(batch, 4 * len(suffixes)) for name in "hc"}
        for suffix in suffixes:
            parts |= {
                f"weight_ih{suffix}": self.weights(16, 5),
                f"weight_hh{suffix}": self.weights(16, 4),
                f"bias{suffix}": self.weights(16),
            }

        def site(x):
            steps, h, c = mb.lstm(
                x=self.linear(x),
                direction=direction,
                output_sequence=self.pick(True, False),
                **parts,
            )
            return self.pick(
                lambda: steps, lambda: c, lambda: mb.add(x=steps, y=mb.mul(x=h, y=c))
            )()

        return (self.pick(1, 2, 7, 17), batch, 5), site

    def stretched(self):
        shape = self.pick((2, 3, 8), (1, 64, 32, 32))

        def site(x):
            x = self.linear(x)
            axes = [axis for axis in range(x.rank) if self.pick(0, 1)] or [0]
            reps = [size if axis in axes else 1 for axis, size in enumerate(shape)]
            other = self.pick(
                lambda: mb.tile(x=mb.reduce_mean(x=x, axes=axes, keep_dims=True), reps=reps),
                lambda: np.tile(self.weights(*np.floor_divide(shape, reps)), reps),
                lambda: mb.fill(shape=shape, value=self.dtype(0.7)),
            )()
            first = self.pick(lambda: x, lambda: mb.reduce_max(x=x, axes=[0], keep_dims=True))()
            return self.pick(mb.add, mb.sub, mb.mul, mb.maximum)(
                **dict(zip(self.pick("xy", "yx"), (first, other), strict=True))
            )

        return shape, site

    def sine(self):
        self.magnifies = True
        return (4, 8), lambda x: mb.sin(
            x=mb.mul(x=self.linear(x), y=self.dtype(self.pick(1, 20, 100)))
        )

    def heads_of(self, x, count, copies=1):
        batch, length, _ = x.shape
        y = mb.reshape(x=self.linear(x, 4 * count), shape=[batch, length, count, 4])
        y = mb.transpose(
            x=self.pick(lambda: y, lambda: mb.mul(x=y, y=self.dtype(0.7)))(), perm=[0, 2, 1, 3]
        )
        if copies == 1:
            return self.pick(lambda: y, lambda: y, lambda: mb.tanh(x=y))()
        y = mb.tile(x=mb.expand_dims(x=y, axes=[2]), reps=[1, 1, copies, 1, 1])
        return mb.reshape(x=y, shape=[batch, count * copies, length, 4])

    def attention(self, x):
        batch, length, _ = x.shape
        count, copies = self.pick(1, 2, 3), self.pick(1, 1, 2)
        q, k, v = (
            self.heads_of(x, count * copies),
            self.heads_of(x, count, copies),
            self.heads_of(x, count, copies),
        )
        mask = self.weights(
            *self.pick((length, length), (batch, 1, 1, length), (1, count * copies, length, length))
        )
        mask[..., 1:][self.random.random(mask[..., 1:].shape) < 0.2] = -np.inf
        mask = self.pick(None, mask)
        if self.target >= ct.target.iOS18 and self.pick(0, 1):
            mixed = mb.scaled_dot_product_attention(query=q, key=k, value=v, attn_mask=mask)
        else:
            scores = self.pick(
                lambda: mb.matmul(x=q, y=k, transpose_y=True),
                lambda: mb.real_div(
                    x=mb.matmul(x=q, y=mb.transpose(x=k, perm=[0, 1, 3, 2])), y=self.dtype(2)
                ),
            )()
            mixed = mb.matmul(
                x=mb.softmax(x=scores if mask is None else mb.add(x=scores, y=mask)), y=v
            )
        return mb.reshape(x=mb.transpose(x=mixed, perm=[0, 2, 1, 3]), shape=[batch, length, -1])

    def transformer(self):
        self.magnifies = True

        def root_mean_square(x):
            mean = mb.reduce_mean(x=mb.mul(x=x, y=x), axes=[-1], keep_dims=True)
            return mb.mul(x=x, y=mb.rsqrt(x=mb.add(x=mean, y=self.dtype(0.01))))

        def site(x):
            for _ in range(self.between(1, 2)):
                x = mb.add(x=x, y=self.linear(self.attention(x), 8))
                x = self.pick(
                    root_mean_square,
                    lambda x: mb.layer_norm(
                        x=x, axes=[-1], gamma=self.weights(8), epsilon=self.dtype(0.01)
                    ),
                )(x)
                a, b = mb.split(x=self.linear(x, 16), num_splits=2, axis=-1)
                x = mb.add(
                    x=mb.mul(x=mb.gelu(x=a), y=b),
                    y=self.weights(*self.pick((8,), x.shape[1:], (x.shape[0], 1, 1))),
                )
            return x

        return (self.pick(1, 2), self.pick(1, 5, 8), 8), site

    def palette(self):
        self.target, self.dtype = ct.target.iOS18, np.float16
        steps = self.random.uniform(0.01, 0.03, (self.pick(1, 2, 8), 1, 1, 1))
        entries = np.arange(16.0)[:, None] - self.pick(8, 8, 7, 7.5)
        indices = self.random.integers(0, 16, (8, 6)).astype(types.np_uint4_dtype)
        lut = (steps * entries).astype(np.float16)
        return (3, 6), lambda x: mb.linear(
            x=x, weight=mb.constexpr_lut_to_dense(indices=indices, lut=lut)
        )

    def model(self):
        makers = (
            self.long_kernel,
            self.wide_stride,
            self.long_input,
            self.gather,
            self.patches,
            self.running_sum,
        )
        makers += (
            self.counted_mask,
            self.recurrence,
            self.stretched,
            self.sine,
            self.transformer,
            self.transformer,
            self.palette,
        )
        chosen = sorted(
            (self.pick(*makers) for _ in range(self.between(1, 2))),
            key=lambda make: make != self.palette,
        )
        sites = [make() for make in chosen]
        dtype = types.numpy_type_to_builtin_type(self.dtype)
        specs = {
            f"x{i}": mb.TensorSpec(tuple(shape), dtype=dtype) for i, (shape, _) in enumerate(sites)
        }
        with Function(specs, opset_version=self.target) as main:
            results = [site(x) for (_, site), x in zip(sites, main.inputs.values(), strict=True)]
            is_flat = [x.rank > 3 or x.shape[-1] > 1000 for x in results]
            tails = [
                self.linear(mb.reshape(x=mb.reduce_max(x=x, keep_dims=True), shape=[1, 1]), 2)
                if flat
                else self.linear(x, 3)
                for x, flat in zip(results, is_flat, strict=True)
            ]
            main.set_outputs([*results, *tails])
        program = Program()
        program.add_function("main", main)
        made = convert(program, self.target)
        if self.transformer not in chosen or self.pick(0, 0, 1) == 0:
            return made
        config = self.pick(
            cto.OpLinearQuantizerConfig(weight_threshold=100),
            cto.OpPalettizerConfig("uniform", 4, weight_threshold=100),
        )
        compress = (
            cto.palettize_weights
            if hasattr(config, "nbits") and not hasattr(config, "dtype")
            else cto.linear_quantize_weights
        )
        return compress(made, cto.OptimizationConfig(op_type_configs={"linear": config}))


def write_slow_rates(path):
    table = json.loads((ROOT / "src/cost/coreml/m4-rates.json").read_text())
    for rates in table["default"]["cpu"], table["default"]["ane"]:
        rates.update(
            {
                key: rate / (1e8 if rates is table["default"]["cpu"] else 1e5)
                for key, rate in rates.items()
            }
        )
    path.write_text(json.dumps(table | {"rates": {}}))
    return path


def inputs_for(function, sites):
    kinds = {
        "normal": lambda x: x,
        "whole": lambda x: np.round(2 * x),
        "equal": np.ones_like,
        "zeros": np.zeros_like,
    }
    if not sites.magnifies:
        kinds |= {"large mean": lambda x: x + 30, "large": lambda x: 100 * x}
    for kind, shaped in kinds.items():
        yield (
            kind,
            {
                name: rounded(shaped(sites.random.normal(size=var.shape)), var)
                for name, var in function.inputs.items()
            },
        )


def trial(seed, folder):
    """Returns the passes that changed program `seed`. An AssertionError is a fault of `fix`."""
    sites, source, output = Sites(seed), folder / "in.mlpackage", folder / "out.mlpackage"
    sites.model().save(str(source))
    flags = ["--rates", write_slow_rates(folder / "rates.json"), "--compute-units", "cpu-ane"]
    flags += sites.pick([], *[["--allow", "channels-first,older-chips"]] * 2)
    result = fix(source, output, flags)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["left_out"] == report["coreml"]["left_alone"] == [], (
        report["left_out"] + report["coreml"]["left_alone"]
    )
    old = Package(source)
    new, passes = check_package(output, old), set(passes_of(report))
    assert new.spec.description == old.spec.description
    tolerance = 1e-12 if not passes & ROUNDING else 1e-2 if sites.dtype == np.float16 else 1e-4
    for kind, inputs in inputs_for(old.functions["main"], sites):
        try:
            assert_close(old.run(inputs), new.run(inputs), tolerance, least_size=1)
        except AssertionError as error:
            raise AssertionError(f"{sorted(passes)}, on {kind} inputs: {error}") from None
    return passes


if __name__ == "__main__":
    sys.exit(main(trial, DUE_PASSES, enough_programs=0, usage=__doc__))
