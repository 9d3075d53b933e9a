"""Programs for the whole-program evaluator, each beside one that returns PyTorch's results."""

import coremltools as ct
import coremltools.optimize.coreml as cto
import numpy as np
import torch
import torch.nn.functional as F
from converting import mb, model, tensor, types

RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(4, 2, 8)).astype(np.float32)
SPEC = tensor(*X.shape, dtype=types.fp32)


def save(folder, body, expected, specs=(SPEC,), **options):
    def constants(*inputs):
        return [mb.identity(x=np.asarray(value, dtype(value))) for value in expected]

    def dtype(value):
        return np.float32 if np.asarray(value).dtype.kind == "f" else np.int32

    np.savez(folder / "inputs.npz", X)
    converted = body if isinstance(body, ct.models.MLModel) else model(body, *specs, **options)
    converted.save(folder / "model.mlpackage")
    model(constants, SPEC).save(folder / "expected.mlpackage")


def selection(folder):
    x = torch.from_numpy(X)
    order = x.argsort(2, descending=True)
    rows, update = np.array([3, 0], np.int32), X[:2] * 10
    picks = order[..., :3].int().numpy()
    cases = [
        (lambda x: mb.topk(x=x, k=3, axis=0), x.topk(3, 0)),
        (lambda x: mb.topk(x=x, k=2, ascending=True), x.topk(2, largest=False)),
        (lambda x: [mb.reduce_argmax(x=x, axis=0)], [x.argmax(0)]),
        (lambda x: [mb.reduce_argmin(x=x, axis=1, keep_dims=True)], [x.argmin(1)]),
        (lambda x: [mb.argsort(x=x, axis=2)], [order]),
        (lambda x: [mb.round(x=x)], [x.round()]),
        (
            lambda x: [mb.one_hot(indices=mb.reduce_argmax(x=x), one_hot_vector_size=8, axis=1)],
            [F.one_hot(x.argmax(2), 8).transpose(1, 2)],
        ),
        (
            lambda x: [mb.scatter(data=x, indices=rows, updates=update, mode="add")],
            [x.index_add(0, torch.from_numpy(rows), torch.from_numpy(update))],
        ),
        (
            lambda x: [mb.scatter_nd(data=x, indices=rows[:, None], updates=update, mode="update")],
            [x.index_copy(0, torch.from_numpy(rows).long(), torch.from_numpy(update))],
        ),
        (
            lambda x: [
                mb.scatter_along_axis(data=x, indices=picks, updates=X[..., :3], axis=2, mode="mul")
            ],
            [x.scatter_reduce(2, order[..., :3], x[..., :3], "prod")],
        ),
        (
            lambda x: [
                mb.resize_bilinear(
                    x=x, target_size_height=5, target_size_width=11, sampling_mode="UNALIGN_CORNERS"
                )
            ],
            [F.interpolate(x[None], (5, 11), mode="bilinear")],
        ),
    ]
    save(
        folder,
        lambda x: [output for body, _ in cases for output in body(x)],
        [value for _, values in cases for value in values],
    )


def converted(folder, module, **options):
    x = torch.from_numpy(X)
    with torch.no_grad():
        expected = module.eval()(x)
    source = torch.jit.trace(module, x)
    options.setdefault("inputs", [ct.TensorType("x0", X.shape)])
    options |= {"compute_precision": ct.precision.FLOAT32, "skip_model_load": True}
    save(folder, ct.convert(source, minimum_deployment_target=ct.target.iOS18, **options), expected)


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.one, self.both = torch.nn.LSTM(8, 5), torch.nn.LSTM(5, 6, bidirectional=True)

    def forward(self, x):
        steps, (h, c) = self.both(self.one(x)[0])
        return steps, h, c


def lstm(folder):
    converted(folder, Recurrent())


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.projection, self.norm = torch.nn.Linear(8, 24), torch.nn.LayerNorm(8)

    def forward(self, x):
        x = x.transpose(0, 1)
        attended = F.scaled_dot_product_attention(*self.projection(x).chunk(3, -1))
        return (F.gelu(self.norm(x + attended)).reshape(x.shape[1], -1),)


def flexible(folder):
    shape = ct.Shape((ct.RangeDim(1, 16, default=9), 2, 8))
    converted(folder, Encoder(), inputs=[ct.TensorType("x0", shape)])


def state(folder):
    def body(x, cache):
        half = mb.cast(x=x, dtype="fp16")
        kept = mb.coreml_update_state(
            state=cache, value=mb.add(x=mb.read_state(input=cache), y=half)
        )
        return mb.cast(x=mb.add(x=kept, y=mb.read_state(input=cache)), dtype="fp32")

    specs = SPEC, mb.StateTensorSpec(X.shape, dtype=types.fp16)
    save(folder, body, [2 * X.astype(np.float16).astype(np.float32)], specs)


def large_inline_constant(folder):
    table = RANDOM.integers(0, 99, 20000).astype(np.int32)
    save(folder, lambda x: mb.gather(x=table, indices=mb.reduce_argmax(x=x)), [table[X.argmax(-1)]])


def compressed(folder, *steps):
    """coremltools expands the weights for the expected result."""
    weight = RANDOM.normal(size=(512, 8)).astype(np.float32)
    result = model(lambda x: mb.linear(x=x, weight=weight), SPEC)
    ways = {
        "prune": (cto.prune_weights, cto.OpMagnitudePrunerConfig(target_sparsity=0.6)),
        "int4": (
            cto.linear_quantize_weights,
            cto.OpLinearQuantizerConfig(dtype="int4", granularity="per_block", block_size=4),
        ),
        "palette": (cto.palettize_weights, cto.OpPalettizerConfig(mode="uniform", nbits=3)),
    }
    for number, step in enumerate(steps):
        compress, config = ways[step]
        joint = {"joint_compression": True} if number else {}
        result = compress(result, cto.OptimizationConfig(global_config=config), **joint)
    (expanded,) = [
        one.val for one in cto.get_weights_metadata(cto.decompress_weights(result)).values()
    ]
    assert np.abs(expanded - weight).max() > 0.01
    save(folder, result, [X @ expanded.T])


def vector_palette(folder):
    codes = RANDOM.integers(0, 4, (3, 8)).astype(types.np_uint2_dtype)
    lut = RANDOM.normal(size=(1, 1, 4, 2)).astype(np.float32)
    weight = lut[0, 0][codes].transpose(0, 2, 1).reshape(6, 8)

    def body(x):
        return mb.linear(
            x=x, weight=mb.constexpr_lut_to_dense(indices=codes, lut=lut, vector_axis=0)
        )

    save(folder, body, [X @ weight.T])


def overflow(folder):
    def body(x):
        large = mb.mul(x=mb.cast(x=x, dtype="fp16"), y=np.float16(60000))
        return mb.cast(x=large, dtype="fp32")

    save(folder, body, [X * 60000])


def unknown_op(folder):
    save(folder, lambda x: mb.sinh(x=x), [np.sinh(X)])


def other_classes(folder):
    save(folder, lambda x: mb.reduce_argmax(x=x), [np.where([[1, 0]], -1, X.argmax(-1))])
