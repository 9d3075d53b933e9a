#include "rewrite/facts/uses.h"

#include <cmath>
#include <ranges>

#include "rewrite/facts/match.h"
#include "rewrite/facts/operations.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

bool reads_only_sizes(const Op& op) { return op.kind == Kind::Fill || op.has(kReadsOnlySizes); }

// Quantizers do too, but a model that has them keeps its rounding anyway.
bool makes_decision(const Graph& graph, const Dataflow& flow, const Op& op) {
  if (op.is(Aten::IsNan, Aten::OtherQuantized) || op.has(kQuantizes) || op.has(kDequantizes) ||
      (op.kind == Kind::Compare && std::isinf(literal_or(op, "other", 0))))
    return false;
  return op.has(kRounds) || std::ranges::any_of(op.outputs, [&](ValueId output) {
           return is_discrete(graph[output]) && !flow.is_unused(output);
         });
}

bool has_trained_weight(const Graph& graph, const Op& op) {
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    if (is_stored_weight(graph, op, slot)) return !has_round_numbers(graph[op.inputs[slot]]);
  }
  return false;
}

// Whether the slices of its operand take all of that between them.
bool is_part_of_split(const Graph& graph, const Dataflow& flow, const Op& slice) {
  constexpr size_t kMostParts = 16;
  const std::span<const OpId> readers = flow.consumers(slice.operand());
  if (graph[slice.operand()].dynamic || readers.size() > kMostParts) return false;
  int64_t taken = 0;
  for (const OpId reader : readers) {
    if (graph.ops[reader].kind != Kind::Slice) continue;
    for (const ValueId part : graph.ops[reader].outputs)
      taken += flow.is_unused(part) ? 0 : graph[part].elements();
  }
  return taken == graph[slice.operand()].elements();
}

// Whether it cuts off no more of a convolution's result than that one's padding added, as in a
// causal layer. Each input then still reaches a result that is kept.
bool trims_padding(const Graph& graph, const Dataflow& flow, const Op& slice) {
  if (!slice.is(Xnn::StaticSlice)) return false;
  const auto conv =
      as<ConvolutionOp>(flow.defining_op(Chain::behind(graph, flow, slice.operand()).base));
  if (!conv || conv->op.is(Xnn::ConvTranspose2d)) return false;
  double padded_share = 0;
  for (const size_t axis : {1, 2}) {
    const Window window = conv->window(axis);
    padded_share =
        std::max(padded_share,
                 static_cast<double>(std::min(window.before, window.after)) /
                     static_cast<double>(window.stride * graph[conv->op.result()].shape[axis]));
  }
  const Ints& whole = graph[slice.operand()].shape;
  const Ints offsets = SliceOp{slice}.offsets();
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const int64_t cut =
        std::max(offsets[axis], whole[axis] - offsets[axis] - graph[slice.result()].shape[axis]);
    if (static_cast<double>(cut) / static_cast<double>(whole[axis]) > padded_share) return false;
  }
  return true;
}

bool may_mask(const Graph& graph, const Dataflow& flow, const Op& op) {
  if (op.kind == Kind::Slice)
    return !is_part_of_split(graph, flow, op) && !trims_padding(graph, flow, op);
  if (op.kind == Kind::Pad && op.find("pad") != nullptr) {
    return std::ranges::any_of(op.attr("pad").items, [](const Attr& amount) {
      return amount.type != Attr::Type::Int || amount.integer < 0;
    });
  }
  if (op.kind == Kind::Other)
    return !op.inputs.empty() && !op.outputs.empty() && graph[op.result()].is_tensor();
  return op.kind == Kind::Where || op.kind == Kind::Gather || op.kind == Kind::Scatter ||
         op.kind == Kind::Delegate;
}

// What holds for every input of the op, given the uses of its results.
Uses uses_behind(const Graph& graph, const Dataflow& flow, const Op& op, const Uses& after) {
  const Xnn function = op.function();
  const bool is_trained = has_trained_weight(graph, op);
  const bool is_plain = !is_trained && !is_approximated(op);
  const bool subtracts = function == Xnn::Subtract && op.inputs.size() == 2 &&
                         !graph[BinaryOp{op}.rhs()].is_constant();
  const bool is_exponential =
      op.kind == Kind::Softmax || function == Xnn::Exp || function == Xnn::Sigmoid;
  const bool has_flushed = op.is_xnnpack() && !op.moves_bytes();
  return {.decides = (after.decides && !is_trained) || makes_decision(graph, flow, op),
          .is_shown = after.is_shown && is_plain,
          .cancels = subtracts || (after.cancels && is_plain && function != Xnn::Add),
          .is_magnified = after.is_magnified && !is_exponential && !has_flushed,
          .may_be_masked = after.may_be_masked || may_mask(graph, flow, op)};
}

void operator|=(Uses& all, const Uses& more) {
  all = {all.decides || more.decides, all.is_shown || more.is_shown, all.cancels || more.cancels,
         all.is_magnified || more.is_magnified, all.may_be_masked || more.may_be_masked};
}

}  // namespace

bool is_approximated(const Op& op) {
  if (op.is(Aten::Pow, Aten::PowOfTensors))
    return std::fmod(literal_or(op, "exponent", NAN), 1) != 0;
  if (op.kind == Kind::Unary) return !op.has(kExact);
  return op.kind == Kind::Softmax || op.kind == Kind::Norm ||
         (op.kind == Kind::Resize && !op.is(Aten::UpsampleNearest2d));
}

bool magnifies(const Graph& graph, const Dataflow& flow, const std::vector<Contents>& contents,
               const Op& op, size_t slot) {
  if (!op.is_kernel() || reads_only_sizes(op)) return false;
  const Xnn function = op.function();
  const Contents& last = contents[op.inputs.back()];
  if (function == Xnn::Div) return op.inputs.size() == 2 && (slot == 1 || last.may_be_tiny());
  if (function == Xnn::Multiply) {  // by an exponential, or by a huge number
    const Contents& other = slot == 0 ? last : contents[op.operand()];
    if (op.inputs.size() == 1) return std::abs(literal_or(op, "other", 1)) >= kLargestModerate;
    return other.size == Contents::Size::Huge ||
           (!other.is_moderate() && other.tiny == Contents::Tiny::ByUnderflow);
  }
  if (op.is(Aten::Pow)) return !(literal_or(op, "exponent", 0) >= 1);
  if (op.has(kMagnifies)) return true;
  if (op.kind == Kind::Compare && literal_or(op, "other", 0) != 0) return false;
  const Op* source = flow.defining_op(behind_reshapes(graph, flow, op.inputs[slot]));
  const bool finds_likeliest =
      op.is(Aten::Argmax, Aten::Max) && source != nullptr && source->kind == Kind::Softmax;
  return !finds_likeliest && makes_decision(graph, flow, op);
}

std::vector<Uses> find_uses(const Graph& graph, const Dataflow& flow,
                            const std::vector<Contents>& contents) {
  std::vector<Uses> uses(contents.size());
  for (const Op& op : std::views::reverse(graph.ops)) {
    if (reads_only_sizes(op)) continue;
    Uses after;
    for (const ValueId output : op.outputs) {
      // What a later call does with a state, or a later turn with a loop's value, is not followed.
      if (!flow.is_stable(output)) uses[output] |= {.is_shown = true, .may_be_masked = true};
      if (flow.is_returned(output)) uses[output].is_shown = true;
      Uses passed = uses[output];
      passed.is_magnified =
          passed.is_magnified && (contents[output].may_be_tiny() || only_picks(op));
      if (!is_discrete(graph[output])) after |= passed;
    }
    const Uses behind = uses_behind(graph, flow, op, after);
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      uses[op.inputs[slot]] |= behind;
      if (magnifies(graph, flow, contents, op, slot)) uses[op.inputs[slot]].is_magnified = true;
    }
  }
  return uses;
}

}  // namespace modelwhy::passes
