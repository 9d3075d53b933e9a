import math
from functools import partial

import stock
import torch
import torch.nn.functional as F
from exporting import Recipe, exported
from rewrites import case
from torch import nn

IMAGE = (2, 8, 9, 11)


@case((4, 6), (6,), by="row-writes", counts={"where": 0})
def test_chain_of_row_writes(m, table, row):
    table = table.clone()
    for i in (0, 3, 1, 3):
        table[i] = table[i] * row + table[i - 1]
    return table


@case((4, 6), (4,), by="row-writes")
def test_column_writes_with_a_whole_read_between(m, table, column):
    table = table.clone()
    table[:, -1] = column
    total = table.tanh()
    table[:, 2] = column * 2
    return table, total


@case((4, 6), (1, 6), not_by="row-writes", kernels="where")
def test_write_of_several_rows_is_left(m, table, row):
    return torch.where(torch.arange(4)[:, None] >= 2, row.expand(4, 6), table)


@case((4, 6), delegate=False, kernels="_clone_dim_order", tolerance=0)
def test_copy_of_an_argument_is_kept(m, x):
    return x.clone()


@case((4, 6), buffers={"last": (4, 6)}, kernels=None)
def test_copy_of_a_state_is_kept(m, x):
    before = m.last.clone()
    m.last.copy_(x)
    return before.unsqueeze(0)


@case(
    (1, 4, 3),
    buffers={"history": (1, 4, 2)},
    members={"c": partial(nn.Conv1d, 4, 4, 3)},
    delegate=False,
    kernels="copy_",
)
def test_streaming_convolution_keeps_its_state(m, x):
    window = torch.cat([m.history, x], -1)
    m.history.copy_(window[..., -2:])
    return m.c(window)


@case((4, 1, 6), (4, 5, 6), by="broadcasts", not_by="expands")
def test_expand_before_a_broadcasting_op(m, x, y):
    return x.expand(4, 5, 6) * y


@case((4, 1, 6), by="expands")
def test_expands_that_are_needed(m, x):
    return x.expand(2, 4, 5, 6) + x, x.repeat(2, 3, 1, 2)


@case(IMAGE, delegate=False, by="movement", tolerance=0)
def test_slices_and_joins(m, x):
    first, _, third = x.split([2, 3, 3], 1)
    cuts = x[1], x[..., -4:], x[:, 1::2], third
    return *cuts, torch.cat([first] * 7, 2), torch.stack([x, x * 2], -1), x.permute(3, 0, 2, 1)


@case((3, 11), kernels="slice_copy", tolerance=0)
def test_strided_slice_with_a_ragged_end_is_left(m, x):
    return x[:, ::2]


@case((4, 6), (4, 2), by="slices", counts={"Concatenate2": 0}, tolerance=0)
def test_slice_of_a_join(m, a, b):
    return torch.cat([a, b], 1)[:, 1:5].neg()


@case((4, 6), (4, 2), not_by="slices", tolerance=0)
def test_slice_across_a_seam_is_left(m, a, b):
    return torch.cat([a, b], 1)[:, 5:7].neg()


@case((6, 8), (2, 8), by="movement", tolerance=0)
def test_slice_assignment_and_roll(m, x, rows):
    return torch.slice_scatter(x, rows, 0, 1, 3), x.roll(3, 1)


@case(IMAGE, by="movement", tolerance=0)
def test_paddings(m, x):
    reflected, replicated = F.pad(x, (2, 1, 1, 3), "reflect"), F.pad(x, (1, 2, 0, 1), "replicate")
    return F.pad(x, (2, -3, -1, 1), value=1.5), reflected, replicated


def test_pad_kernels_become_slices(modelwhy, tmp_path):
    def pad_kernels(m, x):
        amounts = (2, 1, 1, 3), (2, -1, -2, 1), (0, 2)
        return [
            F.pad(x if len(pad) == 4 else x[0], pad, mode)
            for pad in amounts
            for mode in ("reflect", "replicate")
        ]

    kept = [f"{mode}_pad{axes}d" for mode in ("reflection", "replication") for axes in (1, 2)]
    recipe = Recipe(pad_kernels, (IMAGE,), kept_ops=tuple(kept))
    old, new = exported(recipe), tmp_path / "fixed.pte"
    modelwhy("fix", old, "-o", new, "--no-time", "--force")
    assert sum(count for name, count in stock.contents(old).kernels.items() if "_pad" in name) == 6
    assert not stock.contents(new).kernels
    assert stock.largest_error(stock.load(old), stock.load(new), [recipe.make_inputs()]) == 0


@case(IMAGE, by="pooling")
def test_poolings_that_the_partitioner_refuses(m, x):
    return (
        F.avg_pool2d(x, 3, 2, 1),
        F.avg_pool2d(x, 2, 2, ceil_mode=True),
        F.avg_pool2d(x, (4, 3), (3, 3), 1, ceil_mode=True),
        F.avg_pool2d(x, (4, 3), (3, 3), 1, ceil_mode=True, count_include_pad=False),
        F.adaptive_avg_pool2d(x, (3, 1)),
    )


@case(IMAGE, delegate=False, by="pooling")
def test_pooling_and_resizing_without_a_delegate(m, x):
    return (
        F.max_pool2d(x, 2, 2, ceil_mode=True),
        F.max_pool2d(x, 3, 2, 1, 2),
        F.interpolate(x, (20, 7), mode="bilinear"),
        F.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=True),
    )


@case(IMAGE, not_by="pooling", kernels="max_pool2d_with_indices avg_pool2d upsample_nearest2d")
def test_poolings_without_a_node_are_left(m, x):
    divided = F.avg_pool2d(x, 2, divisor_override=3)
    return *F.max_pool2d(x, 2, return_indices=True), divided, F.interpolate(x, (13, 13))


@case(IMAGE, by="pooling", counts={"AvgPooling2d": 1})
def test_average_pool_of_the_old_delegate_stays_a_node(m, x):
    return F.avg_pool2d(F.avg_pool2d(x, 3, 1, 1), 2)


@case(IMAGE, by="pooling", tolerance=0)
def test_nearest_upsampling(m, x):
    return F.interpolate(x, scale_factor=(2.0, 3.0))


@case((2, 16, 13, 20), by="pooling", tolerance=0)
def test_nearest_upsampling_by_uneven_factors(m, x):
    sizes = (25, 39), (26, 30), (13, 50), (17, 23), (1, 1)
    return *(F.interpolate(x, size) for size in sizes), F.interpolate(x, scale_factor=1.7)


@case((2, 3, 4, 5), by="transposes", counts={"StaticTranspose": 1}, tolerance=0)
def test_transposes_merge_across_reshapes(m, x):
    return x.permute(2, 0, 1, 3).reshape(4, 6, 5).permute(1, 0, 2).reshape(2, 3, 20).mT.neg()


@case((6, 4), counts={"StaticTranspose": 2}, tolerance=0)
def test_transposes_around_an_uneven_reshape_are_left(m, x):
    return x.t().reshape(6, 4).t().neg()


@case(
    (1, 8, 6, 6),
    members={"a": partial(nn.Conv2d, 8, 8, 1), "b": partial(nn.Conv2d, 12, 8, 1), "g": (4, 1, 1)},
    delegate=False,
    by="layouts",
    counts={"StaticTranspose": 2},
)
def test_ops_between_convolutions_take_their_layout(m, x):
    y = m.a(x)
    left, right = y.chunk(2, 1)
    gated = left * right.mean((2, 3), keepdim=True).sigmoid() * m.g
    return m.b(F.pad(torch.cat([gated, y - y.mean(1, keepdim=True)], 1), (1, 0)))


@case(
    (3, 8),
    members={"f": partial(nn.Linear, 8, 8)},
    planned=False,
    by="reductions",
    kernels="et_view",
)
def test_memory_that_the_caller_lends(m, x):
    return m.f(x.view(1, 3, 8) ** 3).sum(1), x.mean(0)


@case((3, 8), members={"w": (2, 8)}, by="constants", kernels=None)
def test_branches(m, x):
    def taken(y):
        return (y.tanh() ** 3).mean(0) * m.w.sum(0)

    return torch.cond(x.sum() > 0, taken, lambda y: y.mean(0) + 1, (x * 2,)) ** 3


@case((3, 8), members={"w": (2, 8)}, kernels=None, by="elementwise")
def test_loop(m, x):
    return torch._higher_order_ops.map(lambda row, w: (row**3 + w).sum(0), x, m.w.exp()) ** 3


@case((900, 900), by="broadcasts", not_by="expands", members={"w": (1, 900)})
def test_large_expanded_constant_is_not_stored(m, x):
    return x * m.w.exp().expand(900, 900)


@case(
    (16,),
    members={"f": partial(nn.Linear, 16, 16)},
    by="reshapes",
    counts={"StaticReshape": 0},
)
def test_reshapes_sink_and_cancel(m, x):
    y = x.tanh()
    return (m.f(y.view(1, 1, 16)).view(16) + y).view(4, 4).sigmoid().view(1, 16)


@case((16,), (4, 1), not_by="reshapes")
def test_reshape_that_sets_the_rows_is_left(m, x, column):
    return x.tanh().view(4, 4).softmax(-1), x.sigmoid().view(4, 4) * column


def awkward(*shape):
    x = torch.randn(shape)
    marked = x.flatten().clone()
    marked[:4] = torch.tensor([math.nan, math.inf, -math.inf, -0.0])
    return [x.round(), x + 1000, x * 3e4, torch.ones(shape), marked.view(shape)]


@case(
    (1, 0, 4, 32),
    dynamic=((1,),),
    by="thin-copies",
    kernels=None,
    edges=lambda: awkward(1, 24, 4, 32) + awkward(1, 2, 4, 32),
    exact=True,
)
def test_rotary_pairs_are_moved_as_planes(m, x):
    even, odd = x.unflatten(-1, (16, 2)).unbind(-1)
    return torch.stack([even - odd, even + odd], -1).flatten(-2)


@case(
    (1, 3, 16),
    members={"lstm": partial(nn.LSTMCell, 16, 16), "gru": partial(nn.GRUCell, 16, 16)},
    by="late-slices",
    kernels=None,
    counts={"Sigmoid": 2},
    edges=lambda: awkward(1, 3, 16)[:4],
)
def test_the_gates_of_a_cell_share_their_sigmoid(m, x):
    return m.gru(m.lstm(x[:, 0], (x[:, 1], x[:, 2]))[0], x[:, 1])


@case(
    (2, 3, 16, 24),
    members={"split": partial(nn.Conv2d, 3, 8, 1), "mix": partial(nn.Conv2d, 8, 5, 3)},
    by="rejoined-slices late-slices",
    counts={"Concatenate2": 0},
    edges=lambda: awkward(2, 3, 16, 24)[:4],
)
def test_a_gate_on_half_of_the_channels(m, x):
    gated, plain = m.split(x).chunk(2, 1)
    gate = F.interpolate(F.max_pool2d(gated, 8), scale_factor=8.0).relu()
    return m.mix(torch.cat([plain, gate * gated], 1).relu())


@case(
    (1, 20, 8),
    members={"rnn": partial(nn.GRU, 8, 8, batch_first=True, bidirectional=True)},
    by="slices late-slices",
    counts={"flip": 0, "Sigmoid": 42},  # one for each step, but two for the first ones
    kernels=None,
)
def test_the_backward_half_of_an_rnn_flips_nothing(m, x):
    return m.rnn(x)[0]


@case(
    (1, 8, 16, 20),
    members={
        "wide": partial(nn.Conv2d, 8, 32, 1),
        "each": partial(nn.Conv2d, 32, 32, 3, padding=1, groups=32),
    },
    by="split-convolutions",
    counts={"StaticSlice": 0},
    edges=lambda: awkward(1, 8, 16, 20),
)
def test_a_gated_unit_has_a_convolution_for_each_half(m, x):
    a, b = m.each(F.silu(m.wide(x))).chunk(2, 1)
    return a * b


@case(
    (1, 24, 64, 3),
    members={"scales": (3,)},
    by="long-rows",
    edges=lambda: awkward(1, 24, 64, 3),
    exact=True,
)
def test_a_scale_for_each_colour_covers_many_pixels(m, x):
    return x * m.scales


@case((2, 37, 48, 3), by="flips", edges=lambda: awkward(2, 37, 48, 3), exact=True)
def test_flips_of_short_long_and_prime_axes(m, x):
    return x.flip(3), x.flip(1, 2)


@case((1, 1, 4000), by="movement", edges=lambda: awkward(1, 1, 4000), exact=True)
def test_a_sound_is_mirrored_at_its_ends(m, x):
    return F.pad(x, (200, 199), mode="reflect")


@case((2, 12, 50), by="reductions", edges=lambda: awkward(2, 12, 50), exact=True)
def test_maxima_along_the_last_axis(m, x):
    return x.max(2)[0], x.view(2, 12, 5, 10).amax((2, 3))


def scores():
    x = torch.randn(1, 3, 40, 48)
    return [*awkward(*x.shape), x.index_fill(1, torch.tensor(1), -math.inf), x * 40, x - math.inf]


@case((1, 3, 40, 48), by="few-classes", counts={"Softmax": 0}, edges=scores)
def test_a_softmax_over_the_classes_of_each_pixel(m, x):
    return x.softmax(1)
