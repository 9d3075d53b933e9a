"""Models lowered by the Vulkan partitioner, its log, and ExecuTorch's own reader as the judge."""

import logging
import math
import re
from functools import partial

import torch
import torch.nn.functional as F
from executorch.exir._serialize._program import deserialize_pte_binary
from exporting import Recipe, written_by
from torch import nn


def lower(program, path, *more, options=None, **arguments):
    """Writes the .pte, and beside it what the partitioner logged."""
    from executorch import exir
    from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

    handler = logging.FileHandler(path.with_suffix(".log"))
    logging.getLogger().addHandler(handler)
    logging.getLogger().setLevel(logging.INFO)
    try:
        lowered = exir.to_edge_transform_and_lower(
            program,
            partitioner=[VulkanPartitioner(options, **arguments), *more],
            compile_config=exir.EdgeCompileConfig(_check_ir_validity=False),
        )
    finally:
        logging.getLogger().removeHandler(handler)
        handler.close()
    program = lowered.to_executorch()
    program.write_tensor_data_to_file(str(path.parent))
    path.write_bytes(program.buffer)


def logged_refusals(path):
    """The type of each op that the partitioner skipped, and its reason."""
    pattern = r"Due to \[(.*)\], skipping .*? = (?:\w+(?:\.|::))(\w+)"
    return [(op, why) for why, op in re.findall(pattern, path.with_suffix(".log").read_text())]


def graphs_in(path):
    """By instruction, the graph of each Vulkan call."""
    from executorch.backends.vulkan.serialization import vulkan_graph_serialize as reader

    program = deserialize_pte_binary(path.read_bytes()).program
    plan, graphs = program.execution_plan[0], {}
    for place, instruction in enumerate(plan.chains[0].instructions):
        index = getattr(instruction.instr_args, "delegate_index", None)
        if index is not None and plan.delegates[index].id == "VulkanBackend":
            payload = program.backend_delegate_data[plan.delegates[index].processed.index].data
            graphs[place] = reader.flatbuffer_to_vk_graph(reader.extract_vk_flatbuffer(payload))
    return graphs


def mobilenet(path):
    import torchvision

    model = torchvision.models.mobilenet_v3_small().eval()
    lower(torch.export.export(model, (torch.randn(1, 3, 224, 224),)), path)


def minilm(path):
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
    model = BertModel(BertConfig(num_attention_heads=12, return_dict=False, **sizes)).eval()
    ids = torch.randint(1000, (1, 128))
    with torch.no_grad():
        lower(torch.export.export(model, (ids, torch.ones_like(ids))), path)


def two_layers(m, x):
    return m.g(m.f(x).relu())


LAYERS = {"f": lambda: nn.Linear(64, 128), "g": lambda: nn.Linear(128, 32)}
FILTERS = {"c": lambda: nn.Conv2d(16, 32, 3, padding=1), "d": lambda: nn.Conv2d(32, 16, 1)}


def int8_convolutions(path):
    import stock  # noqa: F401 (it registers the quantized kernels)

    def layers(m, x):
        return m.d(m.c(x).relu())

    lower(Recipe(layers, ((1, 16, 24, 24),), FILTERS, quantize="static").program(), path)


def int4_weights(path):
    from torchao.quantization import IntxWeightOnlyConfig, quantize_
    from torchao.quantization.granularity import PerGroup

    model = nn.Sequential(nn.Linear(64, 128, bias=False), nn.ReLU(), nn.Linear(128, 32, bias=False))
    quantize_(model, IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=PerGroup(32)))
    lower(torch.export.export(model.eval(), (torch.randn(1, 8, 64),)), path)


def any_length(path):
    def layers(m, x):
        heads = m.f(x).view(1, -1, 4, 32).transpose(1, 2)
        scores = (heads @ heads.transpose(2, 3)).softmax(-1).cumsum(-1)
        return m.g((scores @ heads).transpose(1, 2).flatten(2))

    lower(Recipe(layers, ((1, 0, 64),), LAYERS, dynamic=((1,),)).program(), path)


def half_precision(path):
    lower(Recipe(two_layers, ((8, 64),), LAYERS).program(), path, options={"force_fp16": True})


def with_state(path):
    def step(m, x):
        m.total.add_(m.f(x))
        return m.g(m.total.erf())

    lower(Recipe(step, ((8, 64),), LAYERS, {"total": (8, 128)}).program(), path)


def refused_forms(path):
    """Each type of op is refused for one reason."""

    def forms(m, x, batch, row, tall, deep, ids):
        return (
            x.relu(),
            x.erf(),
            x.cumsum(1),
            torch.maximum(x, x.relu()),
            x.mean((1, 2, 3)),
            batch.sum(0, keepdim=True),
            batch.amax((2, 3)),
            x.argmax(1),
            m.c(batch),
            m.n(row),
            F.max_pool2d(tall, 1, 2),
            deep.tanh(),
            ids.abs(),
            x.double() * x.double(),
            torch.where(ids > 3, ids, ids + 1),
            x[:, :, ids],
            x.to(torch.int16),
            F.grid_sample(x, x[:, :4, :4, :2], "nearest", align_corners=True),
            torch.cat([ids > 1, ids > 2]),
        )

    shapes = (1, 16, 8, 8), (2, 16, 8, 8), (1, 16, 8), (1, 1, 20000, 2), (2, 2, 2, 2, 2)
    members = {"c": FILTERS["c"], "n": lambda: nn.BatchNorm1d(16)}
    lower(Recipe(forms, (*shapes, lambda _: torch.randint(8, (2, 3))), members).program(), path)


def touchy():
    def forms(m, x, wide, ids):
        return x.relu(), x.flip(2), x > 0, F.avg_pool2d(wide, 2), ids + ids

    inputs = (1, 4, 8, 8), (1, 1, 4, 3000), lambda _: torch.randint(8, (4,))
    return Recipe(forms, inputs).program()


def refused_by_options(path):
    options = {"require_dynamic_shapes": True, "skip_bool_tensors": True, "downcast_64_bit": False}
    lower(touchy(), path, options=options | {"texture_limits": (2048, 2048, 2048)})


def without_options(path):
    lower(touchy(), path, options={"texture_limits": (4096, 2048, 2048)})


def taken_forms(m, x, rows, ids):
    flags = x > 0
    unary = [torch.abs, torch.cos, torch.exp, F.gelu, F.hardtanh, F.leaky_relu, torch.log10]
    unary += [torch.neg, torch.round, torch.rsqrt, torch.sigmoid, torch.sin, torch.sqrt, torch.tanh]
    forms = [function(x) for function in unary]
    forms += [x.softmax(1), x.log_softmax(-1), x.clamp(0, 1), x**2, x - x / x, x.minimum(x * x)]
    forms += [x.mean((2, 3), keepdim=True), x.sum(1, keepdim=True), x.amax(-1), x.argmax(-1)]
    forms += [flags.any(2), flags & ~flags, flags.logical_not(), torch.where(x <= x, x, x + x)]
    forms += [m.n(m.c(x)), F.avg_pool2d(x, 2), F.max_pool2d(x, 2), F.group_norm(x, 4)]
    forms += [F.interpolate(x, scale_factor=2, mode="bilinear"), F.pad(x, (1, 1)), x.flip(1)]
    forms += [F.layer_norm(rows, (64,)), m.f(rows), rows[None] @ rows.T[None], m.e(ids)]
    forms += [torch.cat([x, x]), x[:, 1], x[..., 2:], x.repeat(1, 2, 1, 1), x.half(), rows[ids]]
    forms += [rows.index_select(0, ids), rows.gather(0, ids[None]), torch.full_like(x, 2)]
    return *forms, ids + torch.arange(4), *x.split([6, 10], 1)


def taken(path, **arguments):
    members = {"c": FILTERS["c"], "n": lambda: nn.BatchNorm2d(32), "f": LAYERS["f"]}
    members["e"] = lambda: nn.Embedding(8, 8)
    inputs = (1, 16, 8, 8), (8, 64), lambda _: torch.randint(8, (4,))
    source = Recipe(lambda m, *x: (x[0].relu(), *taken_forms(m, *x)), inputs, members)
    lower(source.program(), path, **arguments)


def none_kept_back(path):
    taken(path)


def all_kept_back(path):
    from executorch.exir.dialects._ops import ops

    taken(path, operator_allowlist=[ops.edge.aten.relu.default])


# Findings. Each model that has one is followed by the same model with its remedy followed.

IMAGE, ROWS = (1, 32, 64, 64), (128, 256)
LINEAR = {"f": lambda: nn.Linear(256, 256)}
CONVOLUTION = {"c": lambda: nn.Conv2d(32, 32, 3, padding=1)}


def around(step, last=lambda x: x):
    def layers(m, x):
        for _ in range(5):
            x = step(m, m.f(x))
        return last(m.f(x))

    return Recipe(layers, (ROWS,), LINEAR).program()


def cut_by_maximum(path):
    lower(around(lambda _, x: torch.maximum(x, x.tanh())), path)


def with_minimum(path):
    lower(around(lambda _, x: -torch.minimum(-x, -x.tanh())), path)


def xnnpack():
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    return XnnpackPartitioner()


def cut_by_xnnpack(path):
    lower(around(lambda _, x: torch.maximum(x, x.tanh())), path, xnnpack())


def convolved(batch):
    return Recipe(lambda m, x: m.c(x).tanh(), ((batch, *IMAGE[1:]),), CONVOLUTION).program()


def batch_of_two(path):
    lower(convolved(2), path)


def batch_of_one(path):
    lower(convolved(1), path)


def batch_on_xnnpack(path):
    lower(convolved(2), path, xnnpack())


def cut_by_floor(path):
    lower(around(lambda _, x: x.floor()), path)


def ends_on_cpu(path):
    lower(around(lambda _, x: x, last=torch.floor), path)


def segmenter(finish):
    members = {"c": lambda: nn.Conv2d(3, 24, 1)}
    return Recipe(lambda m, x: finish(m.c(x)), ((1, 3, 256, 256),), members).program()


def all_scores(path):
    lower(segmenter(lambda scores: scores), path)


def best_class(path):
    lower(segmenter(lambda scores: scores.permute(0, 2, 3, 1).argmax(-1)), path)


def with_table(inputs, members):
    def layer(m, x, *table):
        return (x * (table[0] if table else m.table)).sum(-1, keepdim=True)

    return Recipe(layer, inputs, members).program()


def table_as_input(path):
    lower(with_table(((1, 1024), (2048, 1024)), {}), path)


def table_as_constant(path):
    lower(with_table(((1, 1024),), {"table": (2048, 1024)}), path)


def mixer(mix, layer):
    def blocks(m, x):
        for _ in range(6):
            x = mix(m, m.c(x))
        return x.mean((2, 3), keepdim=True)

    members = {"c": lambda: nn.Conv2d(32, 32, 3, padding=1, groups=32), "f": layer}
    return Recipe(blocks, ((1, 32, 96, 96),), members).program()


def linear_over_channels(path):
    def mix(m, x):
        return m.f(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    lower(mixer(mix, lambda: nn.Linear(32, 32)), path)


def pointwise_convolution(path):
    lower(mixer(lambda m, x: m.f(x), lambda: nn.Conv2d(32, 32, 1)), path)


def cached(update):
    def step(m, x, position):
        update(m.keys, position, m.f(x))
        return x @ m.keys.T

    inputs = (1, 256), lambda _: torch.tensor([3])
    return Recipe(step, inputs, LINEAR, {"keys": (4096, 256)}).program()


def cache_on_cpu(path):
    lower(cached(lambda cache, position, new: cache.index_put_((position,), new)), path)


def masked_update(cache, position, new):
    cache.copy_(torch.where((torch.arange(len(cache)) == position)[:, None], new, cache))


def cache_on_gpu(path):
    lower(cached(masked_update), path, options={"alias_buffer_mutations": True})


def cache_without_alias(path):
    lower(cached(masked_update), path)


def with_mask():
    members = LINEAR | {"mask": ROWS}
    return Recipe(lambda m, x: m.f(x) * m.mask.floor(), (ROWS,), members).program()


def mask_on_each_call(path):
    lower(with_mask(), path)


def mask_folded(path):
    from executorch.exir.passes.constant_prop_pass import constant_prop_pass

    lower(constant_prop_pass(with_mask()), path)


def grouped_attention(repeats):
    def attend(m, query, keys):
        query = m.f(query)
        if repeats:
            keys = keys[:, :, None].expand(1, 4, 2, 2048, 64).reshape(1, 8, 2048, 64)
        else:
            query = query.reshape(1, 4, 2, 64)
        return ((query @ keys.transpose(2, 3)).softmax(-1) @ keys).reshape(1, 8, 1, 64)

    inputs = (1, 8, 1, 64), (1, 4, 2048, 64)
    return Recipe(attend, inputs, {"f": lambda: nn.Linear(64, 64)}).program()


def repeated_keys(path):
    lower(grouped_attention(repeats=True), path)


def grouped_queries(path):
    lower(grouped_attention(repeats=False), path)


def decoder(projects):
    """One token, which attends to an encoder's output, or to keys and values made from it."""

    def step(m, token, position, *memory):
        keys, values = (m.k(memory[0]), m.v(memory[0])) if projects else memory
        state = m.e(token) + m.p(position)
        return m.head(state + (m.q(state) @ keys.transpose(1, 2)).softmax(-1) @ values)

    members = dict.fromkeys("qkv", lambda: nn.Linear(384, 384))
    members |= {"e": lambda: nn.Embedding(1000, 384), "head": lambda: nn.Linear(384, 1000)}
    members["p"] = lambda: nn.Embedding(64, 384)
    inputs = *[lambda _: torch.tensor([[5]])] * 2, *[(1, 1500, 384)] * (1 if projects else 2)
    return Recipe(step, inputs, members).program()


def keys_at_each_step(path):
    lower(decoder(projects=True), path)


def keys_as_inputs(path):
    lower(decoder(projects=False), path)


def advised_forms(m, x, row, deep, ids, tall, followed):
    """Each op that has a remedy of its own, as it is refused or as the remedy has it."""
    if not followed:
        forms = [x.cumsum(-1), F.elu(x), x * (1 + (x / math.sqrt(2)).erf()) / 2, x.abs().log()]
        forms += [x.max(1, keepdim=True)[0], x.min(1, keepdim=True)[0], 1 / x]
        forms += [x.var(-1, keepdim=True), x.mean((1, 2, 3)), x.amax((2, 3)), x[:, :, ids]]
        forms += [m.n(row), F.conv_transpose1d(row, m.w), deep.tanh(), ids.abs()]
        return *forms, F.avg_pool2d(tall, 2)
    forms = [x @ m.ones.triu_matrix, torch.where(x > 0, x, x.exp() - 1), F.gelu(x)]
    forms += [x.abs().log10() * math.log(10), x.amax(1, keepdim=True), x.amin(1, keepdim=True)]
    forms += [torch.ones_like(x) / x]
    forms += [((x - x.mean(-1, keepdim=True)) ** 2).mean(-1, keepdim=True) * 8 / 7]
    forms += [x.flatten(1).mean(-1), x.amax((2, 3), keepdim=True).squeeze((2, 3))]
    forms += [x[:, :, ids.flatten()].reshape(1, 16, 2, 3, 8), m.n2(row[..., None])[..., 0]]
    forms += [F.conv_transpose2d(row[..., None], m.w[..., None])[..., 0]]
    forms += [deep.flatten(0, 1).tanh().reshape(deep.shape), ids.float().abs()]
    return *forms, torch.cat([F.avg_pool2d(piece, 2) for piece in tall.split(10000, 2)], 2)


def advised(followed):
    def triangle():
        holder = nn.Module()
        holder.register_buffer("triu_matrix", torch.ones(8, 8).triu())
        return holder

    members = {"n": lambda: nn.BatchNorm1d(16), "n2": lambda: nn.BatchNorm2d(16)}
    members |= {"w": (16, 4, 3), "ones": triangle}
    inputs = (
        (1, 16, 8, 8),
        (1, 16, 8),
        (2,) * 5,
        lambda _: torch.randint(8, (2, 3)),
        (1, 1, 20000, 2),
    )
    return Recipe(partial(advised_forms, followed=followed), inputs, members)


def before_advice(path):
    lower(advised(followed=False).program(), path)


def after_advice(path):
    lower(advised(followed=True).program(), path)


def external_weights(path):
    program = Recipe(two_layers, ((8, 64),), LAYERS).program()
    lower(program, path, options={"external_constants_max_data_bytes": 1 << 30})


def on_cpu_delegate(path):
    from executorch import exir
    from executorch.backends.cpu.partitioner import CPUPartitioner

    program = Recipe(lambda m, x: two_layers(m, x).cumsum(0), ((8, 64),), LAYERS).program()
    lowered = exir.to_edge_transform_and_lower(program, partitioner=[CPUPartitioner()])
    path.write_bytes(lowered.to_executorch().buffer)


def path_of(name):
    return written_by(globals()[name])
