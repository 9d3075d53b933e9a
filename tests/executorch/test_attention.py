from functools import partial

import torch
import torch.nn.functional as F
from rewrites import case
from torch import nn

HEADS = (1, 4, 12, 16)
BOOLEAN_GUARD = "any logical_not where"
GUARD = "eq " + BOOLEAN_GUARD


def mask_with_dead_rows(length):
    mask = torch.rand(1, 1, length, length) > 0.4
    mask[0, 0, 1] = False
    return mask


def scores_with_dead_rows(length):
    return torch.randn(1, 4, length, length).masked_fill(~mask_with_dead_rows(length), -torch.inf)


@case(HEADS, HEADS, HEADS, by="softmax-guard scales", counts={"Multiply": 1})
def test_guard_without_a_mask_vanishes(m, q, k, v):
    return F.scaled_dot_product_attention(q, k, v)


@case(HEADS, HEADS, HEADS, mask_with_dead_rows, by="softmax-guard", kernels=BOOLEAN_GUARD)
def test_fully_masked_rows_stay_zero(m, q, k, v, mask):
    return F.scaled_dot_product_attention(q, k, v, mask)


@case(HEADS, HEADS, HEADS, by="softmax-guard constants", counts={"Maximum": 0})
def test_causal_mask_is_folded(m, q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


@case(HEADS, HEADS, HEADS, scores_with_dead_rows, by="softmax-guard", kernels=GUARD)
def test_float_mask_may_hold_infinities(m, q, k, v, mask):
    return F.scaled_dot_product_attention(q, k, v, mask)


@case(scores_with_dead_rows, (1, 4, 12, 12), kernels=GUARD)
def test_guard_over_a_sum_of_inputs_reads_them_all(m, scores, bias):
    return torch.ops.aten._safe_softmax(scores + bias, -1)


@case(scores_with_dead_rows, not_by="softmax-guard", kernels=None)
def test_guard_with_another_filling_is_left(m, scores):
    dead = (scores == -torch.inf).logical_not().any(-1, keepdim=True).logical_not()
    return torch.where(dead, torch.full_like(scores, 0.5), scores.softmax(-1))


@case(
    *[(1, 4, 0, 16)] * 3,
    mask_with_dead_rows,
    dynamic=((2,), (2,), (2,), (2, 3)),
    by="softmax-guard copies batch-axes scales",
    kernels=BOOLEAN_GUARD,
)
def test_attention_of_any_length(m, q, k, v, mask):
    return F.scaled_dot_product_attention(q, k, v, mask)


def tokens(length):
    return torch.randint(0, 50, (1, 4, length))


# What is computed from tokens alone holds no NaN.
WORDS = {"members": {"e": partial(nn.Embedding, 50, 16)}, "kernels": "embedding where"}


@case(tokens, mask_with_dead_rows, by="masks", counts={"Minimum": 1}, **WORDS)
def test_masked_fill_of_scores(m, ids, mask):
    return (
        (m.e(ids) @ m.e(ids).mT / 4).masked_fill(mask, torch.finfo(torch.float32).min).softmax(-1)
    )


@case(tokens, mask_with_dead_rows, by="masks", counts={"Maximum": 1}, **WORDS)
def test_masked_fill_with_an_ordinary_number(m, ids, mask):
    return (m.e(ids) @ m.e(ids).mT).masked_fill(mask, 0.25)


@case(scores_with_dead_rows, mask_with_dead_rows, not_by="masks", kernels="where")
def test_masked_fill_that_may_hide_nans_is_left(m, scores, mask):
    return scores.softmax(-1).masked_fill(mask, 0)


def repeat_heads(x, times):
    return x[:, :, None].expand(-1, -1, times, -1, -1).flatten(1, 2)


@case((1, 6, 1, 16), (1, 2, 40, 16), (1, 2, 40, 16), by="repeated-heads", not_by="expands")
def test_grouped_queries_share_their_cache(m, q, k, v):
    return F.scaled_dot_product_attention(q, repeat_heads(k, 3), repeat_heads(v, 3))


@case((1, 6, 5, 16), (1, 2, 40, 16), by="expands", not_by="repeated-heads")
def test_heads_that_alternate_are_still_copied(m, q, k):
    return q @ k[:, None].expand(-1, 3, -1, -1, -1).flatten(1, 2).mT


@case(
    (1, 0, 32),
    dynamic=((1,),),
    members={"layer": partial(nn.TransformerEncoderLayer, 32, 4, 64, batch_first=True)},
    by="norms softmax-guard",
    kernels=None,
)
def test_encoder_layer_of_any_length(m, x):
    return m.layer(x)


@case(
    (1, 20, 32),
    members={"layer": partial(nn.TransformerEncoderLayer, 32, 4, 64, norm_first=True)},
    delegate=False,
)
def test_undelegated_encoder_layer(m, x):
    return m.layer(x)


@case(
    (1, 2, 1, 8),
    lambda _: torch.randint(0, 16, (1,)),
    buffers={"cache": (1, 2, 16, 8)},
    by="in-place",
    kernels="index_put",
)
def test_cache_is_updated_in_place(m, row, position):
    m.cache[:, :, position] = row
    return row @ m.cache.mT


@case(
    (1, 2, 1, 8),
    lambda _: torch.randint(0, 2, (1,)),
    buffers={"cache": (1, 2, 2, 8)},
    not_by="in-place",
    kernels="index_put copy_",
)
def test_cache_whose_old_contents_are_read_later_is_copied(m, row, position):
    updated = m.cache.clone()
    updated[:, :, position] = row
    change = updated - m.cache
    m.cache.copy_(updated)
    return change


@case((1, 0, 32), dynamic=((1,),), members={"f": partial(nn.Linear, 32, 32)}, by="views")
def test_heads_split_from_any_length(m, x):
    return m.f(x).view(1, x.shape[1], -1, 8).transpose(1, 2).tanh()


@case((0, 0, 8), dynamic=((0, 1),), not_by="views", kernels="sym_size et_view")
def test_view_with_two_symbolic_sizes_is_left(m, x):
    return x.tanh().view(x.shape[0], x.shape[1], 2, 4).tanh()


@case((2, 3, 0, 8), (3, 2, 8, 5), dynamic=((2,), ()), not_by="batch-axes", kernels=None)
def test_product_of_differently_grouped_batches_is_left(m, a, b):
    return torch.bmm(a.flatten(0, 1), b.flatten(0, 1)).view(2, 3, -1, 5)


@case((2, 6, 16), (2, 6, 1), (2, 16, 4), by="scales")
def test_row_factors_move_behind_a_product(m, a, rows, b):
    return torch.bmm(a.softmax(-1) * rows, b)


@case((2, 16, 16), (2, 16, 1), (2, 16, 4), not_by="scales")
def test_column_factors_are_left(m, a, rows, b):
    return torch.bmm((a.softmax(-1) * rows).mT, b), torch.bmm(a.softmax(-1) * rows.mT, b)


def live_rows(length):
    return torch.rand(1, 1, length, 1) > 0.3


def live_columns(length):
    return torch.rand(1, 1, 1, length) > 0.3


@case(
    *(HEADS,) * 3,
    live_rows,
    live_columns,
    by="mask-parts",
    kernels="bitwise_and " + BOOLEAN_GUARD,
    counts={"Minimum": 1},
)
def test_mask_of_a_column_and_a_row(m, q, k, v, rows, columns):
    return F.scaled_dot_product_attention(q, k, v, rows & columns)


@case(live_rows, live_columns, by="mask-parts", kernels="where", tolerance=0)
def test_mask_filled_with_the_lower_number(m, rows, columns):
    return torch.where(rows & columns, -2.0, 3.0)


@case(live_rows, live_columns, (1, 1, 12, 12), not_by="mask-parts", kernels=None, tolerance=0)
def test_other_uses_of_a_mask_of_parts_are_left(m, rows, columns, x):
    either, both = rows | columns, rows & columns
    return torch.where(either, 1.0, 0.0), torch.where(both, x, 0.0), both.any(2, keepdim=True)
