"""Models for `fix`: what each repair must change, and near misses that it must leave alone."""

import coremltools as ct
import numpy as np
import torch
from converting import IOS18, conv, convert, linear, mb, model, program, tensor, types, weights
from coremltools.converters.mil.frontend.milproto import load as loader
from coremltools.converters.mil.mil import Function, Program
from coremltools.optimize import coreml as cto

IMAGE = (1, 8, 12, 16)
IOS16 = ct.target.iOS16
WIDE = 66000


def floats(*shape):
    return weights(*shape, dtype=np.float32)


def casts(x, *names):
    for name in names:
        x = mb.cast(x=x, dtype=name)
    return x


def transposes(x, *orders):
    for order in orders:
        x = mb.transpose(x=x, perm=order)
    return x


def requantized(x, first, second):
    """Each of `first` and `second` has a scale, a zero point and an axis."""

    def named(scale, zero, axis):
        return {"scale": np.float16(scale), "zero_point": zero, "axis": axis}

    for parameters in (named(*first), named(*second)):
        name = np.asarray(parameters["zero_point"]).dtype.name
        x = mb.dequantize(input=mb.quantize(input=x, output_dtype=name, **parameters), **parameters)
    return x


PLAIN = (0.05, np.int8(3), None)
BY_ROW = (np.linspace(0.02, 0.1, 8), np.zeros(8, np.int8), 1)


def cancelling():
    def body(x, whole):
        x = mb.concat(values=[conv(x, 8)], axis=1)
        mb.tanh(x=conv(x, 32))
        x = mb.relu(x=casts(mb.reshape(x=mb.identity(x=x), shape=x.shape), "fp32", "fp16"))
        x = mb.sin(x=transposes(x, [0, 2, 3, 1], [0, -1, 1, 2]))
        x = transposes(casts(transposes(x, [0, 1, 3, 2]), "fp32", "fp16"), [0, 1, 3, 2])
        x = requantized(mb.sin(x=requantized(x, PLAIN, PLAIN)), BY_ROW, BY_ROW)
        return casts(conv(x, 8), "fp32", "fp16"), mb.abs(x=casts(whole, "int32"))

    return model(body, tensor(*IMAGE), tensor(4, dtype=types.int32))


def near_misses():
    def body(x, wide, whole):
        huge = (1000, np.int8(0), None)
        results = [
            casts(wide, "fp16", "fp32"),
            casts(whole, "fp32", "int32"),
            casts(x, "int32", "fp16"),
            transposes(x, [0, 2, 3, 1], [0, 2, 3, 1]),  # of the same shape, in another order
            requantized(x, PLAIN, (0.06, np.int8(3), None)),
            requantized(x, PLAIN, (0.05, np.int8(4), None)),
            requantized(x, PLAIN, (0.05, np.uint8(3), None)),
            requantized(x, BY_ROW, (*BY_ROW[:2], 2)),
            requantized(x, huge, huge),  # overflows between the two
            mb.concat(values=[x, x], axis=1),
            mb.reshape(x=x, shape=[8, 1, 8, 8]),
            pool(x, 8, 4),
            pool(x, 8, 8),  # over the whole image
            pool(mb.tile(x=x, reps=[1, 1, 2, 2]), 5, 5),
            linear(mb.reshape(x=x, shape=[256, 2]), 65536),
        ]
        return [*(mb.abs(x=result) for result in results), mb.identity(x=x)]

    return model(
        body, tensor(1, 8, 8, 8), tensor(4, dtype=types.fp32), tensor(4, dtype=types.int32)
    )


def pool(x, size, stride, pad=0, **options):
    axes = x.rank - 2
    options.setdefault("pad_type", "custom")
    size, stride = (np.broadcast_to(item, axes).tolist() for item in (size, stride))
    return mb.max_pool(x=x, kernel_sizes=size, strides=stride, pad=[pad] * 2 * axes, **options)


def pools():
    def body(x, line):
        x = mb.sub(x=x, y=np.float16(8))  # so that padding with zeros would show
        return [
            *(pool(x, size, size) for size in (6, 8, 9, 12, 16)),
            *(pool(x, size, 1, size // 2) for size in (9, 13, 21)),
            pool(x, 12, 8, 2),
            pool(x, 11, 2, 5),
            pool(x, 2, 8),
            pool(x, [3, 12], [1, 6]),
            pool(x, [43, 50], 1),
            pool(x, 8, 8, ceil_mode=True),
            pool(x, 9, 2, pad_type="same"),
            pool(x, 10, 1, pad_type="same_lower"),
            pool(line, 24, 12),
        ]

    return model(body, tensor(1, 3, 43, 50), tensor(2, 3, 100))


def ranged(body, *shapes, dtype=types.fp16, **options):
    shapes = [ct.Shape(shape) for shape in shapes]
    specs = [tensor(*shape.symbolic_shape, dtype=dtype) for shape in shapes]
    inputs = [ct.TensorType(f"x{i}", shape) for i, shape in enumerate(shapes)]
    return model(body, *specs, inputs=inputs, **options)


def flexible_pools():
    def body(x):
        return pool(x, 8, 8), pool(x, 9, 1, 4), pool(x, 8, 8, pad_type="same")

    return ranged(body, (1, 2, *(ct.RangeDim(16, 99, default=32) for _ in "hw")))


def wide_layer():
    def body(x):
        return mb.linear(x=mb.relu(x=x), weight=weights(WIDE, 32), bias=weights(WIDE))

    return model(body, tensor(1, 3, 32))


def wide_conv(target=IOS18):
    return model(lambda x: conv(x, WIDE, 1), tensor(1, 32, 1, 2), target=target)


def quantized(source, **options):
    config = cto.OptimizationConfig(cto.OpLinearQuantizerConfig(weight_threshold=200, **options))
    return cto.linear_quantize_weights(source, config)


def palettized(source, **options):
    config = cto.OpPalettizerConfig(nbits=4, mode="uniform", weight_threshold=200, **options)
    return cto.palettize_weights(source, cto.OptimizationConfig(config))


def wide_affine():
    return quantized(wide_conv(IOS16), mode="linear")


def wide_blocks():
    return quantized(wide_conv(), dtype="int4", granularity="per_block", block_size=16)


def wide_old_palette():
    return palettized(wide_conv(IOS16))


def wide_palette():
    return palettized(wide_conv())


def wide_sparse():
    config = cto.OptimizationConfig(cto.OpMagnitudePrunerConfig(target_sparsity=0.75))
    return cto.prune_weights(wide_conv(), config)


def wide_tied():
    table = weights(WIDE, 8)

    def body(tokens):
        shared = mb.const(val=table)
        return mb.linear(x=mb.gather(x=shared, indices=tokens), weight=shared)

    return model(body, tensor(3, dtype=types.int32))


def attentions():
    def body(q, k, mask):
        def attend(query, **options):
            return mb.scaled_dot_product_attention(query=query, key=k, value=mb.sin(x=k), **options)

        return [
            attend(q),
            attend(q, attn_mask=mask),
            attend(q, attn_mask=mb.greater(x=mask, y=np.float16(-1))),
            attend(q, attn_mask=weights(1, 3, 1, 24)),
            attend(mb.slice_by_index(x=q, begin=[0] * 4, end=[1, 3, 1279, 8])),
        ]

    return model(body, tensor(1, 3, 1301, 8), tensor(1, 3, 24, 8), tensor(1301, 24))


def blocks_in(block):
    yield block
    for op in block.operations:
        for inner in op.blocks:
            yield from blocks_in(inner)


def with_inline_weights(source, as_arguments=False):
    """As ONNX Runtime writes them."""
    spec = source.get_spec()
    context = loader.TranscriptionContext(source.weights_dir)
    function = spec.mlProgram.functions["main"]
    for block in blocks_in(function.block_specializations[function.opset]):
        constants = {}
        for op in block.operations:
            bindings = [item for argument in op.inputs.values() for item in argument.arguments]
            for value in [*op.attributes.values(), *(binding.value for binding in bindings)]:
                if value.HasField("blobFileValue"):
                    array = loader._load_value(context, value)
                    if array.dtype == np.float32:
                        value.immediateValue.tensor.floats.values.extend(array.flatten())
                    else:
                        value.immediateValue.tensor.bytes.values = array.tobytes()
                    constants[op.outputs[0].name] = value
            for binding in bindings:
                if as_arguments and binding.name in constants:
                    binding.value.CopyFrom(constants[binding.name])
        for op in list(block.operations):
            if as_arguments and op.outputs[0].name in constants:
                block.operations.remove(op)
    return spec


def twins(dtype=types.fp16):
    """Two of its layers have equal weights, and one stands in a branch."""
    same, other = (weights(512, 512, dtype=types.nptype_from_builtin(dtype)) for _ in "ab")

    def body(x, choice):
        x = mb.tanh(x=mb.linear(x=mb.tanh(x=mb.linear(x=x, weight=same)), weight=same.copy()))
        x = mb.identity(x=x)  # which the branches name
        return mb.cond(
            pred=mb.greater(x=mb.squeeze(x=choice), y=-1),
            _true_fn=lambda: mb.linear(x=x, weight=other),
            _false_fn=lambda: mb.relu(x=x),
        )

    return model(body, tensor(2, 512, dtype=dtype), tensor(1, dtype=types.int32))


def inline():
    return with_inline_weights(twins())


def inline_arguments():
    return with_inline_weights(twins(types.fp32), as_arguments=True)


def inline_quantized():
    source = model(lambda x: linear(x, 64), tensor(2, 64), target=IOS16)
    return with_inline_weights(quantized(source))


def stateful():
    def cell(x, state):
        mixed = mb.add(x=mb.concat(values=[conv(x, 8)], axis=1), y=mb.read_state(input=state))
        kept = mb.coreml_update_state(state=state, value=casts(mixed, "fp32", "fp16"))
        return conv(mb.relu(x=conv(kept, 8)), 8)

    return model(cell, tensor(*IMAGE), mb.StateTensorSpec(IMAGE, dtype=types.fp16))


def functions():
    result = Program()
    shared = weights(16, 8, 3, 3)
    for name, side in (("small", 16), ("large", 32)):
        with Function({"x": tensor(1, 8, side, side)}, opset_version=IOS18) as function:
            x = mb.conv(x=function.inputs["x"], weight=shared, pad_type="same")
            function.set_outputs([pool(x, 8, 8) if name == "large" else x])
        result.add_function(name, function)
    result.default_function_name = "small"
    result.export_as_multifunction = True
    return convert(result)


def pipeline():
    first = model(lambda x: mb.relu(x=pool(conv(x, 8), 6, 6), name="x1"), tensor(1, 8, 24, 24))

    @mb.program(input_specs=[tensor(1, 8, 4, 4)], opset_version=IOS18)
    def second(x1):
        return mb.concat(values=[conv(x1, 8)], axis=0)

    return ct.utils.make_pipeline(first, convert(second))


def classifier():
    def body(x):
        x = mb.reduce_mean(x=pool(conv(mb.relu(x=conv(x, 8)), 3), 8, 8), axes=[2, 3])
        return mb.softmax(x=x)

    source = program(body, tensor(1, 3, 16, 16, dtype=types.fp32))
    image = ct.ImageType("x0", (1, 3, 16, 16), scale=1 / 255)
    return convert(source, inputs=[image], classifier_config=ct.ClassifierConfig(list("abc")))


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding(50, 32)
        self.places = torch.nn.Embedding(64, 32)
        self.norms = torch.nn.ModuleList(torch.nn.LayerNorm(32, 1e-12) for _ in range(4))
        self.mixes = torch.nn.ModuleList(torch.nn.Linear(32, 96) for _ in range(4))
        self.outs = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(4))

    def forward(self, tokens, mask):
        length = tokens.size(1)
        x = self.words(tokens) + self.places(torch.arange(length))
        bias = (1 - mask[:, None, None].float()) * torch.finfo().min
        for norm, mix, out in zip(self.norms, self.mixes, self.outs, strict=True):
            parts = mix(norm(x)).chunk(3, -1)
            q, k, v = (part.reshape(1, length, 4, 8).transpose(1, 2) for part in parts)
            mixed = (q @ k.transpose(2, 3) / 8**0.5 + bias).softmax(-1) @ v
            x = x + torch.nn.functional.gelu(out(mixed.transpose(1, 2).reshape(1, length, 32)))
        return x


def transformer():
    torch.manual_seed(0)
    example = torch.ones(1, 16, dtype=torch.int32)
    shape = (1, ct.RangeDim(4, 64, default=16))
    return convert(
        torch.jit.trace(Encoder().eval(), (example, example)),
        inputs=[ct.TensorType(name, shape, np.int32) for name in ("tokens", "mask")],
        outputs=[ct.TensorType("hidden")],
        pass_pipeline=ct.PassPipeline.DEFAULT,
    )


def flexible_image():
    sizes = ct.EnumeratedShapes([(1, 3, 32, 48), (1, 3, 64, 96)])
    source = program(lambda x: conv(x, 3), tensor(*sizes.symbolic_shape, dtype=types.fp32))
    made = convert(source, inputs=[ct.ImageType("x0", sizes)])
    spec = made.get_spec()  # the converter gives image outputs only to a framework's model
    spec.description.output[0].type.CopyFrom(spec.description.input[0].type)
    return ct.models.MLModel(spec, weights_dir=made.weights_dir, skip_model_load=True)


def fixed_reshape():
    return ranged(lambda x: mb.reshape(x=x, shape=[4, 8]), (2, ct.RangeDim(8, 64, default=16)))


def kernels():
    """Each output is an op on constants, once the size of the input is known."""

    def body(free):
        one = mb.cast(x=mb.gather(x=mb.shape(x=free), indices=0), dtype="fp32")
        x = mb.mul(x=floats(2, 4, 6, 8), y=one)
        channel = {"gamma": floats(4), "beta": floats(4)}
        window = {"strides": [2, 1], "pad_type": "custom", "pad": [1, 1, 1, 1]}
        filters = {"weight": floats(4, 2, 3, 3), "groups": 2, "dilations": [1, 2], **window}
        twice = {"scale_factor_height": 2, "scale_factor_width": 3}
        results = [
            mb.conv(x=x, bias=floats(4), **filters),
            mb.conv(x=x, weight=floats(5, 4, 2, 4), strides=[1, 3], pad_type="same"),
            mb.conv_transpose(x=x, **filters),
            mb.avg_pool(x=x, kernel_sizes=[3, 3], ceil_mode=True, **window),
            mb.avg_pool(x=x, kernel_sizes=[3, 3], exclude_padding_from_average=True, **window),
            mb.max_pool(x=x, kernel_sizes=[3, 2], **window),
            mb.linear(x=x, weight=floats(70, 8), bias=floats(70)),
            mb.matmul(x=x, y=floats(4, 6, 3), transpose_x=True),
            mb.einsum(values=(x, floats(2, 8, 6, 5)), equation="nchw,nwhu->nchu"),
            mb.scaled_dot_product_attention(query=x, key=x, value=x, attn_mask=floats(6, 6)),
            mb.softmax(x=x, axis=1),
            mb.cumsum(x=x, axis=2),
            mb.layer_norm(x=x, axes=[2, 3], gamma=floats(6, 8), beta=floats(6, 8)),
            mb.instance_norm(x=x, **channel),
            mb.batch_norm(x=x, mean=floats(4), variance=floats(4) + 2, **channel),
            mb.prelu(x=x, alpha=floats(4)),
            *(mb.gelu(x=x, mode=mode) for mode in ("EXACT", "TANH_APPROXIMATION")),
            *(op(x=x) for op in (mb.silu, mb.softplus, mb.erf, mb.sigmoid, mb.atan)),
            *(op(x=x, axes=[1, 3]) for op in (mb.reduce_mean, mb.reduce_sum, mb.reduce_max)),
            *(mb.pad(x=x, pad=[1, 2, 3, 0], mode=m) for m in ("constant", "reflect", "replicate")),
            *(mb.upsample_bilinear(x=x, align_corners=flag, **twice) for flag in (True, False)),
            mb.upsample_nearest_neighbor(x=x, **twice),
            mb.pixel_shuffle(x=x, upscale_factor=2),
            mb.pixel_unshuffle(x=x, downscale_factor=np.uint32(2)),
            mb.slice_by_index(x=x, begin=[1, 3, 0, -2], end=[2, 0, 5, 8], stride=[1, -1, 2, 1]),
            mb.gather(x=x, indices=[[5, 0], [1, 1]], axis=2),
            mb.gather_along_axis(x=x, indices=np.arange(192).reshape(2, 4, 3, 8) % 5, axis=2),
            mb.gather_nd(x=x, indices=[[[3, 5], [0, 1]], [[2, 2], [1, 4]]], batch_dims=1),
            mb.stack(values=mb.split(x=x, num_splits=2, axis=3), axis=1),
            mb.tile(x=mb.reverse(x=x, axes=[1]), reps=[1, 2, 1, 2]),
            mb.band_part(x=x, lower=1, upper=2),
            mb.select(cond=mb.greater(x=x, y=floats(8)), a=x, b=floats(6, 1)),
            casts(x, "fp16", "fp32"),
        ]
        return [mb.add(x=result, y=mb.reduce_sum(x=free, axes=[0, 1])) for result in results]

    return ranged(body, (ct.RangeDim(1, 4, default=2), 1), dtype=types.fp32)


def single(body, *shape, target=IOS18):
    return model(body, tensor(*(shape or IMAGE), dtype=types.fp32), target=target)


def fp32_convs(target=IOS18):
    def body(x):
        for _ in range(2):
            x = mb.leaky_relu(x=mb.mul(x=conv(x, 8), y=0.2), alpha=0.1)
        x = mb.upsample_nearest_neighbor(x=x, scale_factor_height=2.0, scale_factor_width=2.0)
        return x, mb.clip(x=conv(x, 8), alpha=0.0, beta=3e38)

    return single(body, target=target)


def fp32_ios15():
    return fp32_convs(ct.target.iOS15)


def fp32_quantized():
    return quantized(fp32_convs(IOS16), mode="linear")


def fp32_blocks():
    return quantized(fp32_convs(), dtype="int4")


def fp32_palette():
    return palettized(fp32_convs())


def fp32_old_palette():
    return palettized(fp32_convs(IOS16))


def fp32_unknown_op():
    return single(lambda x: conv(mb.sinh(x=mb.tanh(x=conv(x, 8)), name="rare"), 8))


def huge_weight():
    return single(lambda x: mb.linear(x=x, weight=floats(16, 16) * 1e6), 2, 16)


def huge_activation():
    return single(lambda x: mb.mul(x=mb.mul(x=mb.mul(x=x, y=1e3), y=1e3), y=1e-4), 2, 16)


def write(folder, name):
    made = globals()[name]()
    if not isinstance(made, ct.models.MLModel):
        made = ct.models.MLModel(made, skip_model_load=True, weights_dir=str(empty(folder)))
    made.author = "Someone"
    made.user_defined_metadata.update({key: key for key in "abcdefg"})
    made.save(str(folder / "model.mlpackage"))


def empty(folder):
    (folder / "weights").mkdir(exist_ok=True)
    return folder / "weights"


class Pooled(torch.nn.Module):
    def __init__(self, mixes):
        super().__init__()
        self.register_buffer("mix", torch.randn(256, 256) if mixes else None)
        self.first = torch.nn.Conv2d(4, 8, 3, padding=1)
        self.second = torch.nn.Conv2d(8, 8, 1)

    def forward(self, x):
        x = torch.nn.functional.max_pool2d(self.first(x), 8, 8)
        x = x.erf() if self.mix is None else torch.mm(x.view(8, -1), self.mix).view(x.shape)
        return torch.nn.functional.max_pool2d(self.second(x), 9, 1, 4)


def write_pte(folder, kind):
    """`mixed` leaves a product to ExecuTorch, and `shared` has two methods in one package."""
    from executorch.backends.apple.coreml.compiler import CoreMLBackend, coreml_preprocess
    from executorch.backends.apple.coreml.partition import CoreMLPartitioner
    from executorch.exir import to_edge_transform_and_lower

    specs = CoreMLBackend.generate_compile_specs(
        minimum_deployment_target=IOS18, compute_precision=ct.precision.FLOAT32
    )
    if kind == "shared":
        strategy = coreml_preprocess.MULTIMETHOD_WEIGHT_SHARING_STRATEGY.POSITIONAL
        specs.append(
            CoreMLBackend.generate_multimethod_weight_sharing_strategy_compile_spec(strategy)
        )
    sides = {"forward": 128, "small": 32} if kind == "shared" else {"forward": 128}
    net = Pooled(kind == "mixed").eval()
    programs = {
        name: torch.export.export(net, (torch.zeros(1, 4, side, side),))
        for name, side in sides.items()
    }
    partitioner = CoreMLPartitioner(
        compile_specs=specs, skip_ops_for_coreml_delegation=["aten.erf.default", "aten.mm.default"]
    )
    edge = to_edge_transform_and_lower(programs, partitioner=[partitioner])
    (folder / "model.pte").write_bytes(edge.to_executorch().buffer)
