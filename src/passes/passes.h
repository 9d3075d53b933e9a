#pragma once

#include "rewrite/facts/numerics.h"
#include "rewrite/rewriter.h"

// Every pass. pipeline.cpp orders and describes them. Those that take a Rewriter are patterns for
// one op; the others work on a whole graph and return how many changes they made.
namespace modelwhy::passes {

void drop_copies(Rewriter& r, const Op& op, const Numerics& numerics);
void join_row_writes(Rewriter& r, const Op& op);
void shrink_softmax_guard(Rewriter& r, const Op& op, const Numerics& numerics);
void clamp_masked_scores(Rewriter& r, const Op& op, const Numerics& numerics);
void factor_masks(Rewriter& r, const Op& op);
size_t fold_constants(Graph& graph, const Options& options);
size_t eliminate_common_subexpressions(Graph& graph, const Options& options);
void use_broadcasting(Rewriter& r, const Op& op);
void multiply_sum_to_matmul(Rewriter& r, const Op& op);
void cancel_round_trips(Rewriter& r, const Op& op, const Numerics& numerics);

void lower_convolution(Rewriter& r, const Op& op);
void lower_matmul(Rewriter& r, const Op& op);
void lower_elementwise(Rewriter& r, const Op& op, const Numerics& numerics);
void lower_norm(Rewriter& r, const Op& op);
void lower_reduction(Rewriter& r, const Op& op, const Numerics& numerics);
void lower_pooling(Rewriter& r, const Op& op, const Numerics& numerics);
void lower_movement(Rewriter& r, const Op& op);
void lower_expand(Rewriter& r, const Op& op);
void unflatten_matmuls(Rewriter& r, const Op& op);
void lower_sized_view(Rewriter& r, const Op& op);

void fuse_upsampling(Rewriter& r, const Op& op);
void fuse_activation(Rewriter& r, const Op& op, const Numerics& numerics);
void move_scales(Rewriter& r, const Op& op, const Numerics& numerics);
void fold_into_weights(Rewriter& r, const Op& op, const Numerics& numerics);
void share_repeated_heads(Rewriter& r, const Op& op);
void simplify_slices(Rewriter& r, const Op& op);
void merge_transposes(Rewriter& r, const Op& op);
size_t choose_layouts(Graph& graph, const Options& options);
void use_sub_pixel_convolution(Rewriter& r, const Op& op, const Numerics& numerics);
void widen_convolution(Rewriter& r, const Op& op, const Numerics& numerics);
void split_depthwise(Rewriter& r, const Op& op);
size_t sink_reshapes(Graph& graph, const Options& options);
size_t join_matmuls(Graph& graph, const Options& options);
void quantize_matmul(Rewriter& r, const Op& op);
size_t update_states_in_place(Graph& graph, const Options& options);

}  // namespace modelwhy::passes
