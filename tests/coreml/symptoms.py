"""A model for each cause in shared/reference/coreml-symptoms.md, and with `sick=False` its twin."""

import coremltools as ct
import numpy as np
from converting import IOS18, conv, convs, linear, mb, model, tensor, types, weights
from coremltools.optimize import coreml as cto

IMAGE = (1, 64, 64, 64)


def between_convs(op, *specs):
    return model(lambda x, *more: convs(op(convs(x), *more)), tensor(*IMAGE), *specs)


def attention(q, k, v):
    return mb.matmul(x=mb.softmax(x=mb.matmul(x=q, y=k, transpose_y=True)), y=v)


def heads(x, count):
    tokens, width = x.shape[1:]
    return mb.transpose(
        x=mb.reshape(x=x, shape=[1, tokens, count, width // count]), perm=[0, 2, 1, 3]
    )


def stock_block(x, count):
    mixed = attention(*(heads(linear(x, x.shape[2]), count) for _ in range(3)))
    return linear(mb.reshape(x=mb.transpose(x=mixed, perm=[0, 2, 1, 3]), shape=x.shape), x.shape[2])


def conv_block(x, count):
    shape = [1, count, x.shape[1] // count, x.shape[3]]
    q, k, v = (mb.reshape(x=conv(x, x.shape[1], 1), shape=shape) for _ in range(3))
    scores = mb.softmax(x=mb.matmul(x=q, y=k, transpose_x=True))
    return conv(
        mb.reshape(x=mb.matmul(x=v, y=scores, transpose_y=True), shape=x.shape), x.shape[1], 1
    )


def repeated(step, count):
    def body(x):
        for _ in range(count):
            x = step(x)
        return x

    return body


def mlp(width=1024, target=IOS18):
    return model(
        repeated(lambda x: mb.relu(x=linear(x, width)), 4), tensor(128, width), target=target
    )


def quantized(source, **options):
    return cto.linear_quantize_weights(
        source, cto.OptimizationConfig(cto.OpLinearQuantizerConfig(**options))
    )


# 1. A size, stride or kernel


def long_axis(sick):
    def body(x):
        return convs(mb.conv_transpose(x=x, weight=weights(48, 48, 8), strides=[8]), channels=48)

    return model(body, tensor(1, 48, 60000 if sick else 2000))


def wider_than_an_m2(sick):
    return model(lambda x: conv(mb.sin(x=conv(x))), tensor(1, 64, 20000 if sick else 16000))


def conv_stride(sick):
    return model(lambda x: conv(x, kernel=7, stride=7 if sick else 8), tensor(1, 3, 448, 448))


def conv_kernel(sick):
    return model(lambda x: conv(x, kernel=16, stride=1 if sick else 16), tensor(1, 3, 224, 224))


def huge_activations(sick):
    side = 5568 if sick else 512
    return model(lambda x: convs(x, channels=16), tensor(1, 3, side, side))


def pool_stride(sick):
    def body(x):
        x = conv(x)
        for size in [8] if sick else [4, 2]:
            x = mb.max_pool(x=x, kernel_sizes=[size] * 2, strides=[size] * 2, pad_type="valid")
        return mb.upsample_nearest_neighbor(x=conv(x), scale_factor_height=8, scale_factor_width=8)

    return model(body, tensor(1, 3, 256, 256))


def many_keys(sick):
    keys = (1, 8, 32768 if sick else 8192, 64)
    return model(attention, tensor(1, 8, 16, 64), tensor(*keys), tensor(*keys))


def wide_output(sick):
    return model(
        lambda x: linear(mb.relu(x=linear(x, 64)), 128000 if sick else 32000), tensor(64, 64)
    )


def average_window(sick):
    def excite(x):
        if sick:
            return mb.avg_pool(x=x, kernel_sizes=[28, 28], strides=[28, 28], pad_type="valid")
        return mb.reduce_mean(x=x, axes=[2, 3], keep_dims=True)

    return model(
        lambda x: convs(mb.mul(x=x, y=conv(excite(convs(x, 4)), kernel=1))), tensor(1, 64, 28, 28)
    )


# 2. Too deep or heavy


def attention_stack(sick):
    return model(repeated(lambda x: conv_block(x, 12), 4 if sick else 1), tensor(1, 192, 1, 1500))


def conv_chain(sick):
    return model(repeated(lambda x: conv(x, 16, 1), 400 if sick else 100), tensor(1, 16, 64, 64))


def elementwise_chain(sick):
    return model(repeated(lambda x: mb.tanh(x=x), 256 if sick else 64), tensor(*IMAGE))


def many_einsums(sick):
    def body(x, y):
        parts = [
            mb.einsum(values=(x, y), equation="nchw,nwhu->nchu")
            for _ in range(1000 if sick else 50)
        ]
        return mb.concat(values=parts, axis=0)

    return model(body, tensor(1, 8, 1, 8), tensor(1, 8, 1, 8))


def heavy_weights(sick):
    """The weights are only declared so large: a file of 640 MB would test nothing more."""
    small = model(lambda x: mb.linear(x=x, weight=weights(16, 16), bias=weights(16)), tensor(2, 16))
    spec = small.get_spec()
    function = spec.mlProgram.functions["main"]
    block = function.block_specializations[function.opset]
    values = [*function.inputs, *(output for op in block.operations for output in op.outputs)]
    values += [op.attributes["val"] for op in block.operations if op.type == "const"]
    for size in (size for value in values for size in value.type.tensorType.dimensions):
        if size.constant.size == 16:
            size.constant.size = 18000 if sick else 1500
    return ct.models.MLModel(spec, weights_dir=small.weights_dir, skip_model_load=True)


# 3. Flexible shapes


def ranged_input(sick):
    if not sick:
        return model(lambda x: convs(x, 4), tensor(*IMAGE))
    shape = ct.Shape((1, 64, *(ct.RangeDim(32, 256, default=64) for _ in "hw")))
    return model(
        lambda x: convs(x, 4), tensor(*shape.symbolic_shape), inputs=[ct.TensorType("x0", shape)]
    )


def enumerated(body, shapes):
    shape = ct.EnumeratedShapes(shapes)
    return model(body, tensor(*shape.symbolic_shape), inputs=[ct.TensorType("x0", shape)])


def enumerated_input(sick):
    def body(x):
        return mb.matmul(x=mb.layer_norm(x=x, axes=[-1]), y=weights(512, 512))

    return (
        enumerated(body, [(1, 512, 512), (3, 512, 512)])
        if sick
        else model(body, tensor(1, 512, 512))
    )


def dynamic_reshape(sick):
    def body(x):
        x = convs(x)
        return convs(mb.reshape(x=x, shape=mb.shape(x=x) if sick else IMAGE))

    if not sick:
        return model(body, tensor(*IMAGE))
    return enumerated(body, [IMAGE, (2, *IMAGE[1:])])


def enumerated_wide_output():
    return enumerated(lambda x: linear(linear(x, 64), 128000), [(64, 64), (128, 64)])


# 4. Ops that leave the Neural Engine


def int32_gather(sick):
    def gather(x):
        return mb.gather_along_axis(
            x=x, indices=np.zeros(IMAGE, np.int32 if sick else np.int16), axis=1
        )

    return between_convs(gather)


def recurrent_layer(sick):
    def mix(x):
        x = mb.reshape(x=x, shape=[64, 64, 64])
        x = (
            mb.rnn(
                x=x,
                initial_h=weights(64, 64),
                weight_ih=weights(64, 64),
                weight_hh=weights(64, 64),
                output_sequence=True,
            )[0]
            if sick
            else mb.tanh(x=x)
        )
        return mb.reshape(x=x, shape=IMAGE)

    return between_convs(mix)


def decoding_head(sick):
    def decode(x):
        return mb.cast(x=mb.add(x=mb.cast(x=x, dtype="int32"), y=1), dtype="fp16") if sick else x

    def body(x):
        outputs = []
        for _ in range(3):
            x = convs(x)
            outputs.append(decode(conv(x)))
        return outputs

    return model(body, tensor(*IMAGE))


def split_graph(sick):
    return between_convs(lambda x: mb.cumsum(x=x, axis=3) if sick else mb.sin(x=x))


# 5. On the Neural Engine, but inefficient


def many_queries(sick):
    specs = [tensor(1, 4, 1280 if sick else 1024, 64) for _ in "qkv"]
    return model(lambda q, k, v: mb.scaled_dot_product_attention(query=q, key=k, value=v), *specs)


def stock_transformer(sick):
    block, shape = (stock_block, (1, 128, 256)) if sick else (conv_block, (1, 256, 1, 128))
    return model(repeated(lambda x: block(x, 4), 2), tensor(*shape))


def tiled_keys(sick):
    def tiled(x):
        x = mb.tile(x=mb.expand_dims(x=x, axes=[2]), reps=[1, 1, 4, 1, 1])
        return mb.reshape(x=x, shape=[1, 16, 512, 64])

    def body(q, k, v):
        if sick:
            return attention(q, tiled(k), tiled(v))
        return attention(mb.reshape(x=q, shape=[1, 4, 4 * 256, 64]), k, v)

    return model(body, tensor(1, 16, 256, 64), tensor(1, 4, 512, 64), tensor(1, 4, 512, 64))


def wide_linear(sick):
    return model(
        lambda x: [linear(x, 8192)] if sick else [linear(x, 1024) for _ in range(2)],
        tensor(16, 2048),
    )


def channels_last(sick):
    def body(x):
        return mb.transpose(x=conv(mb.transpose(x=x, perm=[0, 3, 1, 2]), 4, 1), perm=[0, 2, 3, 1])

    return (
        model(body, tensor(1, 1000, 1000, 4))
        if sick
        else model(lambda x: conv(x, 4, 1), tensor(1, 4, 1000, 1000))
    )


def slow_weight_size(sick):
    return model(lambda x: linear(x, 4096 if sick else 3584), tensor(1, 2048))


# 6. State and caches


def state_width(sick):
    shape = (1, 64, 32, 270 if sick else 256)

    def cell(x, state):
        return mb.coreml_update_state(
            state=state, value=conv(mb.add(x=x, y=mb.read_state(input=state)))
        )

    return model(cell, tensor(*shape), mb.StateTensorSpec(shape, dtype=types.fp16))


def moving_cache(sick):
    def step(x, state, bounds):
        begin, end = mb.split(x=bounds, num_splits=2, axis=0) if sick else ([0] * 4, x.shape)
        keys = mb.slice_update(x=mb.read_state(input=state), update=x, begin=begin, end=end)
        keys = mb.coreml_update_state(state=state, value=keys)
        return attention(x, keys, keys)

    cache = mb.StateTensorSpec((1, 8, 1024, 64), dtype=types.fp16)
    return model(step, tensor(1, 8, 64, 64), cache, tensor(8, dtype=types.int32))


# 7. Weights stored inline


def inline_weights(sick):
    source = mlp(512)
    spec = source.get_spec()
    function = spec.mlProgram.functions["main"]
    for op in function.block_specializations[function.opset].operations:
        if sick and op.type == "const" and op.attributes["val"].HasField("blobFileValue"):
            shape = [size.constant.size for size in op.outputs[0].type.tensorType.dimensions]
            op.attributes["val"].immediateValue.tensor.bytes.values = weights(*shape).tobytes()
    return ct.models.MLModel(spec, weights_dir=source.weights_dir, skip_model_load=True)


# 8. Compression and precision


def block_quantization(sick):
    return quantized(mlp(), dtype="int4", granularity="per_block" if sick else "per_channel")


def old_compression(sick):
    source = mlp(target=ct.target.iOS16)
    return quantized(source) if sick else source


def fp32(sick):
    return model(lambda x: convs(x, 4), tensor(*IMAGE, dtype=types.fp32 if sick else types.fp16))


def requantize(sick):
    def rounded(x, scale):
        scale = np.float16(scale)
        return mb.dequantize(
            input=mb.quantize(input=x, scale=scale, output_dtype="int8"), scale=scale
        )

    return between_convs(lambda x: rounded(rounded(x, 0.1), 0.1 if sick else 0.2))


def wide_stride(sick):
    stride = 16 if sick else 8
    weight = weights(64, 64, stride, 1)
    return between_convs(lambda x: mb.conv_transpose(x=x, weight=weight, strides=[stride, 1]))


def tiled_scale(sick):
    def body(x, scale):
        for _ in range(4):
            x = mb.mul(
                x=conv(x, 128, 1), y=mb.tile(x=scale, reps=[1, 1, 256, 256]) if sick else scale
            )
        return x

    return model(body, tensor(1, 128, 256, 256), tensor(1, 128, 1, 1))


# 9. The caller


def large_cache(sick):
    cache = (1, 16, 4096 if sick else 64, 64)
    return model(
        lambda q, k, v: [attention(q, k, v), mb.identity(x=k), mb.identity(x=v)],
        tensor(1, 16, 1, 64),
        tensor(*cache),
        tensor(*cache),
    )


# Not faults


def short_cpu_tail():
    def body(x):
        scores = mb.reshape(x=convs(x, 8), shape=[4096, 64])
        _, best = mb.topk(x=mb.reduce_max(x=scores, axes=[1]), k=100)
        return mb.gather(x=scores, indices=best)

    return model(body, tensor(*IMAGE))


def tiny_model():
    return model(lambda x: linear(mb.cumsum(x=linear(x, 32), axis=1), 4), tensor(1, 32))


def embedding_first():
    def body(tokens):
        return repeated(lambda x: linear(x, 256), 8)(
            mb.gather(x=weights(8000, 256), indices=tokens)
        )

    return model(body, tensor(256, dtype=types.int32))


def write(folder, name, *arguments):
    globals()[name](*arguments).save(str(folder / "model.mlpackage"))
