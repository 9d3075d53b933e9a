"""For each remedy in the source of a model or its export: a slow model, and the remedy applied."""

from dataclasses import dataclass, replace

from scripted import Script


@dataclass
class Case:
    rule: str
    words: str  # of the advice
    slow: Script
    changes: dict  # new fields, where $words is those words and $code is the finding's code
    tolerance: float
    runs: bool  # False for a backend that the stock runtime lacks

    def cured(self, code):
        def pasted(text):
            return text.replace("$words", self.words).replace("$code", code or "")

        return replace(self.slow, **{name: pasted(text) for name, text in self.changes.items()})


CASES = {}


def case(name, rule, words, slow, tolerance=1e-5, runs=True, **changes):
    CASES[name] = Case(rule, words, slow, changes, tolerance, runs)


ROWS, IMAGE = "x=randn(64, 64)", "x=randn(1, 16, 32, 32)"
LAYERS = "f=nn.Linear(64, 64), g=nn.Linear(64, 64)"
MLP = Script("out = g(f(x).relu())", ROWS, LAYERS)
HEADS = "q=randn(1, 4, 32, 32), k=randn(1, 4, 32, 32), v=randn(1, 4, 32, 32)"

# constant-work

for name, members in {
    "weight_norm": "c=nn.utils.parametrizations.weight_norm(nn.Conv2d(16, 16, 3))",
    "older_weight_norm": "c=nn.utils.weight_norm(nn.Conv2d(16, 16, 3))",
}.items():
    slow = Script("out = c(x)", IMAGE, members)
    case(name, "constant-work", "fold them in the exported program", slow, export="$code")
case(
    "weight_norm_quantized",
    "constant-work",
    "before any quantizing",
    slow,
    tolerance=0.1,
    export="$code\nmodel = program.module()\ndel program\nscheme = dict(is_per_channel=True)",
)
case(
    "position_bias",
    "constant-work",
    "fold them in the exported program",
    Script(
        "out = t5(ids)[0]",
        "ids=torch.randint(50, (1, 64))",
        "t5=(t := __import__('transformers')).T5EncoderModel(t.T5Config("
        "vocab_size=50, d_model=64, d_kv=16, d_ff=64, num_layers=1, num_heads=4))",
    ),
    export="$code",
)
RESIZED = "F.interpolate(table, (32, 32), mode='bilinear')"
TABLE = "table=randn(1, 16, 8, 8)"
case(
    "resized_table",
    "constant-work",
    "in the module's constructor",
    Script(f"out = x + {RESIZED}", IMAGE, TABLE),
    forward="out = x + table",
    members=f"table={RESIZED.replace('table', 'randn(1, 16, 8, 8)')}",
)
case(
    "unfolded_quantization",
    "constant-work",
    "fold_quantize",
    replace(MLP, export="scheme = dict(fold_quantize=False)"),
    tolerance=0.03,
    export="scheme = dict($words=True)",
)
STEPS = "torch.randint(-127, 128, (64, 64), dtype=torch.int8)"
case(
    "weights_cast_from_int8",
    "constant-work",
    "is_dynamic=True, is_per_channel=True",
    Script("out = F.linear(x, w.float())", ROWS, f"w={STEPS}"),
    tolerance=0.03,
    forward="out = F.linear(x, w)",
    members=f"w={STEPS}.float()",
    export="scheme = dict($words)",
)

# no-delegate, softmax-guard and matmul-as-multiply

case(
    "no_partitioner",
    "no-delegate",
    "to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])",
    replace(MLP, export="edge = to_edge(program)"),
    export="edge = $words",
)
case(
    "explicit_softmax",
    "softmax-guard",
    "an explicit matmul and softmax",
    Script("out = F.scaled_dot_product_attention(q, k, v)", HEADS),
    forward="out = (q @ k.mT / 32**0.5).softmax(-1) @ v",
)
BERT = """bert=(t := __import__('transformers')).AutoModel.from_config(t.BertConfig(
    vocab_size=50, hidden_size=32, num_hidden_layers=1, num_attention_heads=4,
    intermediate_size=32), {})"""
case(
    "eager_attention",
    "softmax-guard",
    'attn_implementation="eager"',
    Script(
        "out = bert(ids, mask)[0]",
        "ids=torch.randint(50, (1, 64)), mask=(torch.arange(64) < 50).long()[None]",
        BERT.format(""),
    ),
    members=BERT.format("$words"),
)
case(
    "sum_with_a_weight",
    "matmul-as-multiply",
    "F.linear(x, w)",
    Script("out = (w * x[:, None]).sum(-1)", ROWS, "w=randn(64, 64)"),
    forward="out = $words",
)
case(
    "sum_of_activations",
    "matmul-as-multiply",
    "torch.bmm",
    Script("out = (a[..., None] * b[:, None]).sum(2)", "a=randn(2, 32, 32), b=randn(2, 32, 32)"),
    forward="out = $words(a, b)",
)

# dtype-round-trip

case(
    "through_double",
    "dtype-round-trip",
    "Remove both casts",
    replace(MLP, forward="out = f(x).double().flatten().float().tanh()"),
    forward="out = f(x).flatten().tanh()",
)
case(
    "move_that_the_quantizer_lacks",
    "dtype-round-trip",
    "rearrange only with `view`",
    Script("out = g(f(x).unsqueeze(-1).view(32, 2, 64))", ROWS, LAYERS, "scheme = {}"),
    forward="out = g(f(x).view(32, 2, 64))",
)
case(
    "dynamic_per_tensor",
    "dtype-round-trip",
    "is_per_channel=True",
    replace(MLP, export="scheme = dict(is_dynamic=True)"),
    tolerance=0.03,
    export="scheme = dict(is_dynamic=True, $words)",
)
ONLY_CONVOLUTIONS = """from executorch.backends.xnnpack.partition.config import ConvolutionConfig
lowering = dict(partitioner=[XnnpackPartitioner(configs=[ConvolutionConfig])])
"""
case(
    "refused_quantized_layer",
    "dtype-round-trip",
    "with `set_module_name`",
    Script(
        "out = f(c(x))",
        "x=torch.arange(16384.0).sin().view(1, 16, 32, 32)",  # as calibrated, so none is clipped
        "c=nn.Conv2d(16, 16, 1), f=nn.Linear(32, 32)",
        ONLY_CONVOLUTIONS + "scheme = {}",
    ),
    tolerance=0.05,
    export=ONLY_CONVOLUTIONS + "scheme = dict(only='c')",
)

# needless-copy


def copy(name, words, slow, **changes):
    case(name, "needless-copy", words, slow, **changes)


copy(
    "idle_expands",
    "transform_passes=get_transform_passes()",
    Script("out = (q @ k).softmax(-1) @ v", HEADS),
    export="$code\nlowering = dict($words)",
)
copy(
    "expanded_operand",
    "Let ops broadcast",
    Script("out = x * y.expand(64, 64)", f"{ROWS}, y=randn(1, 64)"),
    forward="out = x * y",
)
copy(
    "repeated_heads",
    "view each group of heads as more rows of queries",
    Script(
        "k, v = (x.expand(1, 2, 4, 64, 64).reshape(8, 64, 64) for x in (k, v))\n"
        "out = torch.bmm(torch.bmm(q, k).softmax(-1), v)",
        "q=randn(8, 1, 64), k=randn(1, 2, 1, 64, 64), v=randn(1, 2, 1, 64, 64)",
    ),
    forward="weights = torch.bmm(q.view(2, 4, 64), k.view(2, 64, 64)).softmax(-1)\n"
    "out = torch.bmm(weights, v.view(2, 64, 64)).view(8, 1, 64)",
)
copy(
    "copied_cache",
    "ExecutorchBackendConfig(run_reinplace_pass=True)",
    Script(
        "cache[position] = x\nout = F.linear(cache, w)",
        "x=randn(1, 64), position=torch.tensor([step])",
        "cache=torch.zeros(512, 64), w=randn(4, 64)",
    ),
    export="pte = edge.to_executorch($words)",
)
copy(
    "row_writes",
    "call `torch.stack` once",
    Script(
        "out = torch.zeros(8, 64, 64)\nfor i in range(8): out[i] = x = f(x).tanh()", ROWS, LAYERS
    ),
    forward="rows = []\nfor i in range(8): rows.append(x := f(x).tanh())\nout = torch.stack(rows)",
)
copy(
    "squeezes",
    "Use `view` in place of `squeeze`",
    Script("out = x.squeeze(0).tanh().unsqueeze(1).sigmoid()", IMAGE),
    forward="out = x.view(16, 32, 32).tanh().view(16, 1, 32, 32).sigmoid()",
)
copy(
    "chunks",
    "in place of an index, `split` or `chunk`",
    Script("a, b = x.chunk(2, 1)\nout = a * b.sigmoid() + x[:, 3]", IMAGE),
    forward="out = x[:, :8] * x[:, 8:].sigmoid() + x[:, 3:4]",
)

# undelegated-op


def form(name, words, forward, inputs=ROWS, members="", fast="out = $words", **changes):
    slow = Script(forward, inputs, members, changes.pop("slow_export", ""))
    case(name, "undelegated-op", words, slow, forward=fast, **changes)


form("weight_on_the_left", "F.linear(x.T, w).T", "out = w @ x", members="w=randn(64, 64)")
form(
    "weight_times_vector",
    "F.linear(x, w)",
    "out = (w @ x.view(64, 1)).view(64)",
    "x=randn(64)",
    "w=randn(64, 64)",
)
form(
    "two_activations",
    "give both a batch axis",
    "out = x @ x",
    fast="out = torch.bmm(x.view(1, 64, 64), x.view(1, 64, 64)).view(64, 64)",
)
case(
    "convolution_3d",
    "undelegated-op",
    "a sum of 2-D ones",
    Script("out = F.conv3d(x, w)", "x=randn(1, 8, 6, 12, 12)", "w=randn(8, 8, 2, 3, 3)"),
    forward="frames = x.view(8, 6, 12, 12).transpose(0, 1)\n"
    "out = (F.conv2d(frames[:-1], a) + F.conv2d(frames[1:], b)).transpose(0, 1)[None]",
    members="a=(w := randn(8, 8, 2, 3, 3))[:, :, 0].clone(), b=w[:, :, 1].clone()",
)
SCALED = "out = torch.ops.aten.mul.Scalar(x, 0.3)"  # as attention is decomposed
form(
    "scalar_operand",
    "ReplaceScalarWithTensorArgPass()",
    SCALED,
    fast=SCALED,
    export="$code\nlowering = dict(transform_passes=[$words])",
)
form("cube", "x * x * x", "out = x**3")
form("negative_root", "x.rsqrt()", "out = x**-0.5", "x=torch.rand(64, 64) + 1")
form("sum", "F.linear(x, w)", "out = x.sum(-1, True)", members="w=torch.ones(1, 64)")
form("mean", "F.linear(x, w)", "out = x.mean(-1, True)", members="w=torch.ones(1, 64) / 64")
form(
    "softmax_of_channels",
    "x.transpose(axis, -1).softmax(-1).transpose(axis, -1)",
    "out = x.softmax(1)",
    IMAGE,
    fast="axis = 1\nout = $words",
)
form(
    "counted_padding",
    "Pad with `F.pad` first",
    "out = F.avg_pool2d(x, 3, padding=1)",
    IMAGE,
    fast="out = F.avg_pool2d(F.pad(x, [1] * 4), 3)",
)
form(
    "ceil_mode",
    "Pool without `ceil_mode`",
    "out = F.avg_pool2d(x, 2, ceil_mode=True)",
    IMAGE,
    fast="out = F.avg_pool2d(x, 2)",
)
form(
    "alpha",
    "a + b * alpha",
    "out = torch.add(a, b, alpha=3)",
    "a=randn(64, 64), b=randn(64, 64)",
    "alpha=torch.tensor(3.0)",
)
form("reciprocal", "one / x", "out = 1 / x", "x=torch.rand(64, 64) + 1", "one=torch.ones(1)")
form(
    "masked_fill",
    "as floats of 0 and -inf",
    "out = x.masked_fill(hidden, -torch.inf).softmax(-1)",
    "x=randn(8, 64, 64)",
    "hidden=torch.ones(64, 64).triu(1) > 0, mask=torch.full((64, 64), -torch.inf).triu(1)",
    fast="out = (x + mask).softmax(-1)",
)
form(
    "seven_axes",
    "no tensor has more than 6",
    "out = x.tanh()",
    "x=randn(4, 4, 4, 4, 4, 4, 4)",
    fast="out = x.view(16, 4, 4, 4, 4, 4).tanh().view(x.shape)",
)
form(
    "doubles",
    "Compute in fp32",
    "out = (x.double() * x.double()).tanh().float()",
    fast="out = (x * x).tanh()",
)
case(
    "bfloat16",
    "undelegated-op",
    "XnnpackPartitioner(enable_bf16=True)",
    Script("out = f(x)", f"{ROWS}.bfloat16()", "f=nn.Linear(64, 64).bfloat16()"),
    tolerance=0.05,
    export="lowering = dict(partitioner=[$words])",
)
case(
    "narrow_partitioner",
    "undelegated-op",
    "a plain `XnnpackPartitioner()`",
    Script(
        "out = f(x).tanh()",
        ROWS,
        LAYERS,
        "from executorch.backends.xnnpack.partition.config import LinearConfig\n"
        "lowering = dict(partitioner=[XnnpackPartitioner(configs=[LinearConfig])])",
    ),
    export="",
)

# Vulkan has rules of its own, so its calls get the name of a backend that we cannot see into.
CLOSED_BACKEND = """from types import SimpleNamespace
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.exir.dialects._ops import ops
lowering = dict(partitioner=[VulkanPartitioner(operator_blocklist=[{}]), {}])
pte = SimpleNamespace(buffer=pte.buffer.replace(b"VulkanBackend", b"EthosUBackend"))"""
case(
    "left_by_another_backend",
    "undelegated-op",
    "XnnpackPartitioner()",
    Script(
        "out = f(x).softmax(-1)",
        ROWS,
        LAYERS,
        CLOSED_BACKEND.format("ops.edge.aten._softmax.default", ""),
    ),
    runs=False,
    export=CLOSED_BACKEND.format("ops.edge.aten._softmax.default", "$words"),
)

# tiny-nodes

case(
    "loop_over_rows",
    "tiny-nodes",
    "one op on the whole tensor",
    Script("out = torch.cat([(row.tanh() + 1).sigmoid().abs() for row in x.split(1)])", ROWS),
    forward="out = (x.tanh() + 1).sigmoid().abs()",
)

# split-graph

CHAIN = Script("for _ in range(6): x = x.tanh().sigmoid()\nout = x", "x=randn(1, 8)")
case(
    "cuts_in_another_backend",
    "split-graph",
    "take them off its partitioner's blocklist",
    replace(CHAIN, export=CLOSED_BACKEND.format("ops.edge.aten.tanh.default", "")),
    runs=False,
    export=CLOSED_BACKEND.format("", ""),
)
case(
    "call_for_each_op",
    "split-graph",
    "`per_op_mode=True`, leave that out",
    replace(CHAIN, export="lowering = dict(partitioner=[XnnpackPartitioner(per_op_mode=True)])"),
    export="",
)
case(
    "cuts_by_cheap_ops",
    "split-graph",
    "Replace the ops between the calls",
    replace(CHAIN, forward="for _ in range(6): x = x.sigmoid() ** 3\nout = x"),
    forward="for _ in range(6): x = (y := x.sigmoid()) * y * y\nout = x",
)

# slow-node, edge-transposes and unfused-attention

case(
    "large_depthwise",
    "slow-node",
    "Split a large depthwise filter by rows",
    Script("out = F.conv2d(x, w, groups=16)", IMAGE, "w=randn(16, 1, 6, 7)"),
    forward="out = F.conv2d(x[:, :, :-3], a, groups=16) + F.conv2d(x[:, :, 3:], b, groups=16)",
    members="a=(w := randn(16, 1, 6, 7))[:, :, :3].clone(), b=w[:, :, 3:].clone()",
)
case(
    "strided_transposed",
    "slow-node",
    "equals a 1x1 convolution and that shuffle",
    Script("out = F.conv_transpose2d(x, w, stride=2)", IMAGE, "w=randn(16, 16, 2, 2)"),
    forward="out = F.pixel_shuffle(F.conv2d(x, w), 2)",
    members="w=randn(16, 16, 2, 2).view(16, 64).T.reshape(64, 16, 1, 1).contiguous()",
)
case(
    "contiguous_image",
    "edge-transposes",
    "torch.channels_last",
    Script("out = c(x)", "x=randn(1, 16, 128, 128)", "c=nn.Conv2d(16, 16, 1)"),
    inputs="x=randn(1, 16, 128, 128).to(memory_format=$words)",
)
STOCK_ATTENTION = Script(
    "keys[:, position], values[:, position] = k, v\n"
    "visible = (torch.arange(len(keys[0])) <= position)[None]\n"
    "heads = [x.transpose(1, 2) for x in (q, keys, values)]\n"
    "out = F.scaled_dot_product_attention(*heads, visible).transpose(1, 2)",
    "q=randn(1, 1, 4, 32), k=randn(1, 1, 4, 32), v=randn(1, 1, 4, 32), "
    "position=torch.tensor([step])",
    "keys=torch.zeros(1, 512, 4, 32), values=torch.zeros(1, 512, 4, 32)",
)
case("custom_attention", "unfused-attention", "own ops", STOCK_ATTENTION, forward="$code")
case(
    "shorter_cache",
    "unfused-attention",
    "Shorten the cache",
    STOCK_ATTENTION,
    members=STOCK_ATTENTION.members.replace("512", "64"),
)

# Memory and file size

case(
    "naive_plan",
    "oversized-arena",
    "MemoryPlanningPass",
    Script(
        "for _ in range(8): x = x.atan()\nout = x",
        "x=randn(256, 256)",
        export="from executorch.exir import memory_planning as m\n"
        "plan = MemoryPlanningPass(m.MemoryPlanningAlgorithmSuite([m.naive]))\n"
        "pte = edge.to_executorch(ExecutorchBackendConfig(memory_planning_pass=plan))",
    ),
    export="pte = edge.to_executorch(ExecutorchBackendConfig(memory_planning_pass=$words()))",
)
BOUND = "dynamic = ({{0: torch.export.Dim('n', max={})}},)"
case(
    "high_bound",
    "oversized-arena",
    "Lower the `max`",
    Script("out = x.tanh()", ROWS, export=BOUND.format(200_000)),
    export=BOUND.format(100),
)
case(
    "float_table",
    "float-embedding",
    "Quantize the table too",
    Script(
        "out = f(e(ids))",
        "ids=torch.randint(8000, (1, 16))",
        "e=nn.Embedding(8000, 64), f=nn.Linear(64, 64)",
        "scheme = dict(is_dynamic=True, is_per_channel=True)",
    ),
    tolerance=0.03,
    export="scheme = dict(is_dynamic=True, is_per_channel=True)\n$code",
)
case(
    "layer_at_each_step",
    "repeated-packing",
    "Apply a layer to all steps at once",
    Script(
        "out = torch.cat([f(x[i : i + 1]) for i in range(4)])",
        "x=randn(4, 256)",
        "f=nn.Linear(256, 256)",
    ),
    forward="out = f(x)",
)
