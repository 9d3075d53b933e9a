"""Small models with the causes of slowness that users have reported, and their sound twins."""

from functools import partial

import torch
import torch.nn.functional as F
from exporting import Net, Recipe, exported, write_program, written_by
from torch import nn
from torch.nn.utils.parametrizations import weight_norm

IMAGE, ROWS = ((1, 32, 48, 48),), ((128, 256),)
CONVOLUTION = partial(nn.Conv2d, 32, 32, 3)
GROUPED = partial(nn.Conv1d, 128, 128, 32, groups=4)
LINEAR = partial(nn.Linear, 256, 256)
TABLE = partial(nn.Embedding, 4000, 256)
MODELS = {}  # by name, a Recipe or a function that writes the file


def path_of(name):
    model = MODELS[name]
    return exported(model) if isinstance(model, Recipe) else written_by(model)


def recipe(*arguments, **options):
    return lambda function: MODELS.setdefault(
        function.__name__, Recipe(function, *arguments, **options)
    )


def writer(function):
    return MODELS.setdefault(function.__name__, function)


def tokens(count):
    return lambda length: torch.randint(100, (1, count or length))


def lower(program, path, partitioner=None, **config):
    from executorch import exir

    lowered = exir.to_edge_transform_and_lower(
        program,
        partitioner=partitioner and [partitioner],
        compile_config=exir.EdgeCompileConfig(_check_ir_validity=False),
    )
    path.write_bytes(lowered.to_executorch(exir.ExecutorchBackendConfig(**config)).buffer)


def quantized(source, fold=True, **scheme):
    import stock  # noqa: F401 (it registers the quantized kernels)
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xq
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    inputs = tuple(source.make_inputs())
    quantizer = xq.XNNPACKQuantizer().set_global(xq.get_symmetric_quantization_config(**scheme))
    observed = prepare_pt2e(source.program().module(), quantizer)
    observed(*inputs)
    return torch.export.export(convert_pt2e(observed, fold_quantize=fold), inputs)


# Constant work


@recipe(((1, 128, 200),), {"c": lambda: weight_norm(GROUPED())})
def normalized_conv1d(m, x):
    return m.c(x)


@recipe(((1, 128, 200),), {"c": GROUPED})
def conv1d(m, x):
    return m.c(x)


@recipe(ROWS, {"e": TABLE})
def times_transposed_table(m, x):
    return x @ m.e.weight.T


@recipe(ROWS, {"e": TABLE})
def linear_on_table(m, x):
    return F.linear(x, m.e.weight)


@recipe(ROWS, {"f": LINEAR, "g": LINEAR})
def mlp(m, x):
    return m.g(m.f(x).relu())


@writer
def unfolded_quantization(path):
    write_program(quantized(mlp, fold=False, is_per_channel=True), path)


@writer
def folded_quantization(path):
    write_program(quantized(mlp, is_per_channel=True), path)


# Split graphs


@recipe(((1, 8, 32, 32),) * 3)
def attention_4d(m, q, k, v):
    return (q @ k).softmax(-1) @ v


@recipe(((8, 32, 32),) * 3)
def attention_3d(m, q, k, v):
    return torch.bmm(torch.bmm(q, k).softmax(-1), v)


@recipe(IMAGE, {"c": CONVOLUTION, "d": CONVOLUTION})
def pool_counting_padding(m, x):
    return m.d(F.avg_pool2d(m.c(x), 3, padding=1))


@recipe(IMAGE, {"c": CONVOLUTION, "d": CONVOLUTION})
def pool_ignoring_padding(m, x):
    return m.d(F.avg_pool2d(m.c(x), 3, padding=1, count_include_pad=False))


def on_vulkan(path, blocked):
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
    from executorch.exir.dialects._ops import ops

    def layers(m, x):
        for _ in range(6):
            x = m.f(x).tanh()
        return x

    blocklist = [ops.edge.aten.tanh.default] if blocked else []
    program = Recipe(layers, ROWS, {"f": LINEAR}).program()
    lower(program, path, VulkanPartitioner(operator_blocklist=blocklist))


@writer
def vulkan_with_blocked_op(path):
    on_vulkan(path, blocked=True)


@writer
def vulkan_whole(path):
    on_vulkan(path, blocked=False)


def on_core_ml(path, function):
    from executorch.backends.apple.coreml.partition import CoreMLPartitioner

    inputs = ((64, 256), lambda _: torch.tensor([5]))
    source = Recipe(function, inputs, {"f": LINEAR, "g": LINEAR})
    lower(source.program(), path, CoreMLPartitioner())


@writer
def core_ml_sliced_at_a_position(path):
    def step(m, cache, position):
        start = position.item()
        torch._check(start >= 0)
        torch._check(start < 56)
        return m.g(m.f(cache).narrow(0, start, 8))

    on_core_ml(path, step)


@writer
def core_ml_sliced_statically(path):
    on_core_ml(path, lambda m, cache, position: m.g(m.f(cache)[:8]))


POINTWISE = {"c": partial(nn.Conv2d, 16, 16, 1)}


@recipe(((1, 16, 128, 128),), POINTWISE)
def contiguous_image(m, x):
    return m.c(x)


@recipe(((1, 16, 128, 128),), POINTWISE, channels_last=True)
def channels_last_image(m, x):
    return m.c(x)


# Types and schemes that the backend refuses


@recipe(ROWS, {"f": LINEAR, "g": LINEAR}, dtype=torch.bfloat16)
def bfloat16_mlp(m, x):
    return m.g(m.f(x).relu())


@writer
def dynamic_per_tensor(path):
    write_program(quantized(mlp, is_dynamic=True, is_per_channel=False), path)


@writer
def dynamic_per_channel(path):
    write_program(quantized(mlp, is_dynamic=True, is_per_channel=True), path)


def on_cortex_m(path, function):
    """The backend needs Arm's own packages, so its conversions are the stock ones, renamed."""
    import stock  # noqa: F401 (it registers the quantized kernels)
    from executorch.exir._serialize import _program

    def converted(m, x):
        scheme, ops = (0.1, 0, -128, 127, torch.int8), torch.ops.quantized_decomposed
        return function(ops.quantize_per_tensor(x, *scheme), ops, scheme)

    lower(Recipe(converted, ((1, 128, 64),)).program(), path)
    pte = _program.deserialize_pte_binary(path.read_bytes())
    for operator in pte.program.execution_plan[0].operators:
        operator.name = operator.name.replace("quantized_decomposed::", "cortex_m::")
    path.write_bytes(bytes(_program.serialize_pte_binary(pte)))


@writer
def cortex_m_attention(path):
    def attention(x, ops, scheme):
        x = ops.dequantize_per_tensor(x, *scheme)
        return ops.quantize_per_tensor(F.scaled_dot_product_attention(x, x, x), *scheme)

    on_cortex_m(path, attention)


@writer
def cortex_m_in_int8(path):
    on_cortex_m(path, lambda x, ops, scheme: ops.dequantize_per_tensor(x, *scheme))


@writer
def kept_linear(path):
    from executorch import exir

    config = exir.EdgeCompileConfig(preserve_ops=[torch.ops.aten.linear.default])
    path.write_bytes(exir.to_edge(mlp.program(), compile_config=config).to_executorch().buffer)


# Decoders

DECODER = {"e": partial(nn.Embedding, 500, 256), "f": LINEAR, "head": partial(nn.Linear, 256, 500)}
CACHES = dict.fromkeys(["keys", "values"], (1, 4, 1024, 64))
STEP = (tokens(1), lambda _: torch.tensor([0]))


@recipe(STEP, DECODER, CACHES)
def stock_attention(m, token, position):
    x = m.f(m.e(token)).view(1, 4, 1, 64)
    m.keys[:, :, position] = x
    m.values[:, :, position] = x
    visible = (torch.arange(1024) <= position)[None]
    return m.head(F.scaled_dot_product_attention(x, m.keys, m.values, visible).view(1, 256))


@writer
def custom_attention(path):
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401

    def step(m, token, position):
        x = m.f(m.e(token)).view(1, 1, 4, 64)
        start = position.item()
        mixed = torch.ops.llama.sdpa_with_kv_cache(x, x, x, m.k, m.v, start, 1, None, 0, True)
        return m.head(mixed.view(1, 256))

    caches = dict.fromkeys("kv", (1, 1024, 4, 64))
    write_program(Recipe(step, STEP, DECODER, caches).program(), path)


def decode(m, prompt):
    return m.head(m.f(m.e(prompt)).relu())


@recipe((tokens(1),), DECODER)
def one_token(m, prompt):
    return decode(m, prompt)


@recipe((tokens(0),), DECODER, dynamic=((1,),))
def any_length(m, prompt):
    return decode(m, prompt)


@writer
def prefill_and_decode(path):
    net = Net(decode, DECODER, {}).eval()
    lengths = {"forward": 1, "prefill": 16}
    write_program(
        {name: torch.export.export(net, (tokens(n)(0),)) for name, n in lengths.items()}, path
    )


@recipe((lambda _: torch.tensor([3]), (1, 256)), DECODER)
def conditioned_on_a_label(m, label, x):
    return m.f(x + m.e(label))


@recipe(((1_000_000,),), buffers={"total": (1_000_000,)})
def adds_to_buffer(m, x):
    return m.total.add_(x)[:4] * 2


@recipe(((1_000_000,),) * 2)
def adds_to_input(m, x, total):
    return (total + x)[:4] * 2


# A slow portable kernel


@recipe((*IMAGE, (1, 96, 96, 2)), {"c": CONVOLUTION})
def sampled_and_summed(m, x, grid):
    return F.grid_sample(m.c(x), grid, align_corners=False).sum(1)


@recipe(IMAGE, {"c": CONVOLUTION})
def resized(m, x):
    return F.interpolate(m.c(x), scale_factor=2, mode="bilinear")


# Memory and file size


def chain(path, **config):
    def steps(m, x):
        for _ in range(16):
            x = x.sinh()
        return x

    lower(Recipe(steps, ((512, 512),)).program(), path, **config)


@writer
def naive_plan(path):
    from executorch.exir import memory_planning, passes

    suite = memory_planning.MemoryPlanningAlgorithmSuite([memory_planning.naive])
    chain(path, memory_planning_pass=passes.MemoryPlanningPass(suite))


@writer
def greedy_plan(path):
    chain(path)


def bounded_attention(path, bound):
    net = Net(lambda m, x: F.scaled_dot_product_attention(x, x, x), {}, {})
    shapes = (({2: torch.export.Dim("length", min=2, max=bound)},),)
    example = (torch.randn(1, 4, 12, 32),)
    write_program(torch.export.export(net, example, dynamic_shapes=shapes), path)


@writer
def bound_2048(path):
    bounded_attention(path, 2048)


@writer
def bound_128(path):
    bounded_attention(path, 128)


@recipe((tokens(64),), {"e": TABLE, "f": LINEAR}, quantize="dynamic")
def int8_beside_float_table(m, text):
    return m.f(m.e(text))


@recipe((tokens(64),), {"e": TABLE, "f": LINEAR})
def untied_table(m, text):
    return m.f(m.e(text))


@recipe((tokens(64),), {"e": TABLE})
def tied_table(m, text):
    return F.linear(m.e(text), m.e.weight)


@recipe(((1, 1024),), {"f": partial(nn.Linear, 1024, 1024)})
def recurrent_layer(m, x):
    for _ in range(12):
        x = m.f(x).tanh()
    return x


@recipe(((1, 256),) * 8, {"f": LINEAR})
def layer_on_each_input(m, *rows):
    return torch.cat([m.f(x) for x in rows])
