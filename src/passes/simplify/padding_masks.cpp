#include <algorithm>

#include "analysis/axes.h"
#include "analysis/work.h"
#include "passes/simplify/padding.h"
#include "rewrite/facts/match.h"
#include "rewrite/facts/numerics.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLeastPaddedLength = 16;
constexpr double kLeastPaddedShare = 0.5;

using ValueAxis = std::pair<ValueId, size_t>;

class PaddingFinder {
 public:
  PaddingFinder(const Graph& graph, const Dataflow& flow)
      : graph_(graph), flow_(flow), numerics_(graph, flow) {
    for (const Op& op : graph.ops) {
      if (op.is(Xnn::BatchMatrixMultiply)) add_attention({op});
    }
  }

  std::optional<Padding> best(bool may_zero_outputs) const {
    std::set<int64_t> lengths;
    for (const Attention& attention : attentions_) lengths.insert(length_of(attention.gate));
    std::optional<Padding> best;
    for (const int64_t length : lengths) {
      Padding padding = at_length(length, may_zero_outputs);
      if (padding.share >= (best ? best->share : kLeastPaddedShare)) best = std::move(padding);
    }
    return best;
  }

 private:
  struct Attention {
    const Op* softmax = nullptr;
    const Op* weighted_sum = nullptr;
    Gate gate;
  };

  OpId id_of(const Op& op) const { return static_cast<OpId>(&op - graph_.ops.data()); }
  int64_t length_of(const Gate& gate) const { return graph_[gate.mask].shape[gate.axis]; }
  int64_t row_length(ValueId value) const {
    return graph_[value].rank() == 0 ? 1 : graph_[value].shape.back();
  }

  // The op that makes the rows of `value`, whatever their arrangement.
  const Op* maker_of_rows(ValueId value) const {
    const Op* op = flow_.defining_op(value);
    while (op != nullptr && is_reshaping(*op) && row_length(op->operand()) == row_length(value))
      op = flow_.defining_op(op->operand());
    return op;
  }

  // A factor for each row keeps its zeros.
  const Op* softmax_behind(ValueId weights) const {
    const Op* op = maker_of_rows(weights);
    if (op == nullptr || function_of(graph_, *op) != Xnn::Multiply || !BinaryOp::matches(*op))
      return op != nullptr && op->is(Xnn::Softmax) ? op : nullptr;
    for (const auto& [rows, factor] : BinaryOp{*op}.both_ways()) {
      if (row_length(factor) == 1) return softmax_behind(rows);
    }
    return nullptr;
  }

  // The term of the scores that may be huge. It is added to ordinary numbers, or bounds them from
  // above.
  ValueId mask_in(ValueId scores) const {
    ValueId mask = kNoValue;
    while (const auto pair = as<BinaryOp>(maker_of_rows(mask == kNoValue ? scores : mask))) {
      const Xnn function = function_of(graph_, pair->op);
      const bool is_left_ordinary = numerics_.contents(pair->lhs()).is_moderate();
      const ValueId term = is_left_ordinary ? pair->rhs() : pair->lhs();
      if ((function != Xnn::Add && function != Xnn::Minimum) ||
          row_length(term) != row_length(scores) ||
          is_left_ordinary == numerics_.contents(pair->rhs()).is_moderate())
        break;
      mask = term;
      if (function == Xnn::Minimum) break;
    }
    // What all rows of a mask hide, some of them do.
    const Op* source = mask == kNoValue ? nullptr : flow_.defining_op(mask);
    const bool takes_rows = source != nullptr && source->is(Xnn::StaticSlice) &&
                            row_length(source->operand()) == row_length(mask);
    return takes_rows ? source->operand() : mask;
  }

  bool can_gate(ValueId mask) const {
    return mask != kNoValue && !flow_.is_input_independent(mask) && flow_.is_stable(mask) &&
           is_plain_float(graph_[mask]) && graph_[mask].dtype == DType::F32 &&
           graph_[mask].dim_order.empty();
  }

  // max(min(scores, mask), floor), which is what the guard of a softmax becomes after a masked
  // fill.
  std::optional<Gate> raised_mask_in(ValueId scores) const {
    const auto raise = as<BinaryOp>(maker_of_rows(scores));
    if (!raise || function_of(graph_, raise->op) != Xnn::Maximum || row_length(raise->rhs()) != 1)
      return {};
    const auto fill = as<BinaryOp>(flow_.defining_op(raise->lhs()));
    if (!fill || mask_in(raise->lhs()) == kNoValue ||
        function_of(graph_, fill->op) != Xnn::Minimum ||
        !numerics_.contents(fill->lhs()).is_moderate() || !can_gate(fill->rhs()) ||
        !can_gate(raise->rhs()))
      return {};
    return Gate{fill->rhs(), graph_[fill->rhs()].rank() - 1, true, raise->rhs()};
  }

  void add_attention(const MatMulOp& matmul) {
    const Op* softmax = softmax_behind(matmul.lhs());
    if (softmax == nullptr || row_length(matmul.lhs()) < kLeastPaddedLength) return;
    if (const auto gate = raised_mask_in(softmax->operand()))
      return attentions_.push_back({softmax, &matmul.op, *gate});
    const ValueId mask = mask_in(softmax->operand());
    if (can_gate(mask))
      attentions_.push_back({softmax, &matmul.op, {mask, graph_[mask].rank() - 1, true}});
  }

  // All the axes of activations that `axis` of the value runs along. Scores and what is broadcast
  // do not count: an encoder and a decoder of one length may share a mask, and their positions
  // still differ.
  void add_sources(ValueAxis first, std::set<ValueAxis>& sources) const {
    for (std::vector open = {first}; !open.empty();) {
      const auto [value, axis] = open.back();
      open.pop_back();
      const Op* op = flow_.defining_op(value);
      if (flow_.is_input_independent(value) || !sources.emplace(value, axis).second ||
          op == nullptr || op->kind == Kind::Softmax)
        continue;
      const analysis::AxisLink link = analysis::link_of(graph_, *op, axis);
      for (size_t slot = 0; link.coupling == analysis::Coupling::None && slot < link.axes.size();
           ++slot) {
        const bool is_broadcast = op->kind == Kind::Binary &&
                                  graph_[op->inputs[slot]].elements() < graph_[value].elements();
        if (const auto from = link.axes[slot]; from && !is_broadcast)
          open.emplace_back(op->inputs[slot], *from);
      }
    }
  }

  // The axis of a value whose positions are those of the masked keys, and not just as many.
  std::optional<size_t> axis_of_keys(ValueId value, int64_t length,
                                     const std::set<ValueAxis>& keys) const {
    for (size_t axis = 0; axis < graph_[value].rank(); ++axis) {
      std::set<ValueAxis> sources;
      if (graph_[value].shape[axis] == length) add_sources({value, axis}, sources);
      if (std::ranges::any_of(sources,
                              [&](const ValueAxis& source) { return keys.contains(source); }))
        return axis;
    }
    return {};
  }

  // Of each operand of a matmul, the axis that is summed over.
  std::map<size_t, size_t> summed_axes(const MatMulOp& matmul) const {
    return {{0, graph_[matmul.lhs()].rank() - 1},
            {1, graph_[matmul.rhs()].rank() - (matmul.is_rhs_transposed() ? 1 : 2)}};
  }

  // Activations times a mask of whole numbers, as in a mean over the tokens.
  void add_factor(const Op& op, const std::set<ValueAxis>& keys, Padding& padding,
                  std::map<OpId, Gate>& factors) const {
    if (!op.is(Xnn::Multiply, Xnn::BatchMatrixMultiply) ||
        padding.hidden.operands.contains(id_of(op)))
      return;
    for (const size_t slot : {0, 1}) {
      const ValueId x = op.inputs[slot];
      const size_t other = 1 - slot;
      const ValueId mask = op.inputs[other];
      if (!can_gate(mask) || !numerics_.contents(mask).whole || numerics_.contents(x).whole)
        continue;
      const auto axis = axis_of_keys(x, padding.length, keys);
      if (!axis) continue;
      std::map<size_t, size_t> hidden = {{slot, *axis}};
      std::optional<size_t> in_mask;
      if (op.kind == Kind::MatMul) {
        hidden = summed_axes({op});
        if (hidden.at(slot) == *axis) in_mask = hidden.at(other);
      } else if (graph_[x].shape == graph_[op.result()].shape) {
        in_mask = analysis::link_of(graph_, op, *axis).axes[other];
      }
      if (!in_mask) continue;
      padding.hidden.operands[id_of(op)] = hidden;
      factors[id_of(op)] = {mask, *in_mask, false};
    }
  }

  double unpadded_share(const Demand& demand) const {
    double all = 0;
    double unpadded = 0;
    for (const Op& op : graph_.ops) {
      const double flops = work_of(graph_, op).flops;
      const Demand::Work* work = demand.narrowed(id_of(op));
      all += flops;
      if (work != nullptr && std::ranges::any_of(work->made, &Range::is_unpadded))
        unpadded += flops;
    }
    return unpadded / std::max(all, 1.0);
  }

  Padding at_length(int64_t length, bool may_zero_outputs) const {
    Padding padding{length};
    std::set<ValueAxis> keys;
    for (const auto& [softmax, sum, gate] : attentions_) {
      if (length_of(gate) != length) continue;
      const MatMulOp matmul{*sum};
      padding.gates.insert(gate);
      padding.hidden.softmaxes.insert(id_of(*softmax));
      padding.hidden.operands[id_of(*sum)] = summed_axes(matmul);
      add_sources({matmul.rhs(), summed_axes(matmul).at(1)}, keys);
    }
    std::map<OpId, Gate> factors;
    for (const Op& op : graph_.ops) add_factor(op, keys, padding, factors);
    for (const ValueId output : graph_.outputs) {
      const auto axis = may_zero_outputs && is_plain_float(graph_[output])
                            ? axis_of_keys(output, length, keys)
                            : std::nullopt;
      if (axis) padding.hidden.outputs[output] = *axis;
    }
    padding.demand = Demand::of_method(graph_, flow_, padding.hidden);
    for (const auto& [op, gate] : factors) {
      const bool is_narrowed_sum =
          graph_.ops[op].kind == Kind::MatMul && padding.demand.narrowed(op) != nullptr;
      if (is_narrowed_sum || padding.demand.reading_narrowed(op) != nullptr)
        padding.gates.insert(gate);
    }
    padding.share = unpadded_share(padding.demand);
    return padding;
  }

  const Graph& graph_;
  const Dataflow& flow_;
  const Numerics numerics_;
  std::vector<Attention> attentions_;
};

}  // namespace

std::optional<Padding> find_padding(const Graph& graph, const Dataflow& flow,
                                    bool may_zero_outputs) {
  // Who exports a size that varies can pass the real length.
  if (std::ranges::any_of(graph.values, &Value::dynamic) ||
      std::ranges::any_of(graph.ops, &Op::is_control_flow))
    return {};
  return PaddingFinder(graph, flow).best(may_zero_outputs);
}

}  // namespace modelwhy::passes
