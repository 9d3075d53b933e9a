// In a transformer with its norms before the layers, only norms read the running sum, and each
// first takes off its mean. If every term of the sum has a mean of zero, they need not. A layer
// gives such a term for free, once the mean of its weights is taken off them. Any other term is
// centred once.

#include <algorithm>
#include <ranges>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/facts/row_means.h"
#include "rewrite/layer.h"
#include "rewrite/weights.h"

namespace modelwhy::passes {
namespace {

class CentringPlan {
 public:
  explicit CentringPlan(const Rewriter& r) : r_(r), ignores_mean_(r.graph().values.size()) {
    for (const Op& op : std::views::reverse(r.graph().ops)) {
      if (op.outputs.size() == 1) ignores_mean_[op.result()] = readers_ignore_mean(op.result());
    }
    for (const Op& op : r.graph().ops) add(op);
    const auto gains_nothing = [&](const auto& entry) { return gains_[sum_of(entry.second)] <= 0; };
    std::erase_if(to_rebuild, gains_nothing);
    std::erase_if(needless, gains_nothing);
  }

  bool is_centred(ValueId value) const { return joined_to_.contains(value); }

  // By an op's result, a value of the running sum that it belongs to.
  std::map<ValueId, ValueId> to_rebuild;  // layers, and ops with a term that is not centred yet
  std::map<ValueId, ValueId> needless;    // subtractions of a mean

 private:
  // The subtraction of its mean from x.
  const Op* centring_of(ValueId x) const {
    for (const OpId id : r_.flow().consumers(x)) {
      const Op& reader = r_.graph().ops[id];
      if (is_centring(r_, reader) && reader.operand() == x) return &reader;
    }
    return nullptr;
  }

  // Whether each row of its result is a row of an operand, or a sum of such.
  bool adds_or_moves_rows(const Op& op) const {
    const bool moves = is_reshaping(op) ||
                       (op.is_xnnpack() && (op.kind == Kind::Transpose || op.kind == Kind::Slice ||
                                            op.kind == Kind::Concat));
    if (!r_.flow().is_movable(op) || !(moves || (op.is(Xnn::Add) && !clamp_of(op)))) return false;
    const ValueId result = op.result();
    const auto has_rows = [&](ValueId input) {
      return !r_[input].is_tensor() ||
             (is_single(input) && width_of(r_[input]) == width_of(r_[result]));
    };
    const bool keeps_rows = op.kind != Kind::Transpose || TransposeOp{op}.keeps_last_axis();
    return is_single(result) && keeps_rows && std::ranges::all_of(op.inputs, has_rows);
  }

  bool is_single(ValueId value) const {
    return is_plain_f32(r_[value]) && width_of(r_[value]) > 1 &&
           width_of(r_[value]) <= kLongestChain && r_.is_fixed(value, r_[value].rank() - 1);
  }

  bool readers_ignore_mean(ValueId value) const {
    constexpr size_t kMostReaders = 16;
    const std::span<const OpId> readers = r_.flow().consumers(value);
    if (!is_single(value) || r_.flow().is_returned(value) || !r_.flow().is_stable(value) ||
        readers.size() > kMostReaders)
      return false;
    const auto others = std::ranges::count_if(readers, [&](OpId id) {
      const Op& reader = r_.graph().ops[id];
      return !adds_or_moves_rows(reader) || !ignores_mean_[reader.result()];
    });
    return others == (centring_of(value) != nullptr ? 2 : 0);  // the mean, and the subtraction
  }

  // Round weights may give rows of equal values, which must stay exactly so.
  bool can_be_centred(const Op& op) const {
    const auto layer = Layer::of(r_, &op);
    return layer && op.kind == Kind::Linear && !clamp_of(op) && layer->has_trained_floats(r_);
  }

  // The value that stands for all of one running sum.
  ValueId sum_of(ValueId value) {
    while (joined_to_[value] != value) value = joined_to_[value] = joined_to_[joined_to_[value]];
    return value;
  }

  void add_terms(const Op& op) {
    const ValueId result = op.result();
    for (const ValueId input : op.inputs) {
      if (!r_[input].is_tensor()) continue;
      if (!is_centred(input)) {
        to_rebuild[result] = result;
        gains_[result] -= r_[input].is_constant() ? 0 : 1;
      } else if (const ValueId earlier = sum_of(input); earlier != result) {
        gains_[result] += gains_[earlier];
        joined_to_[earlier] = result;
      }
    }
  }

  void add(const Op& op) {
    if (op.outputs.size() != 1 || !ignores_mean_[op.result()] || !r_.flow().is_movable(op)) return;
    const ValueId result = op.result();
    const bool continues =
        adds_or_moves_rows(op) &&
        std::ranges::any_of(op.inputs, [&](ValueId input) { return is_centred(input); });
    if (!continues && !can_be_centred(op)) return;
    joined_to_[result] = result;
    if (continues) {
      add_terms(op);
    } else {
      to_rebuild[result] = result;
    }
    const Op* subtraction = centring_of(result);
    gains_[result] += subtraction != nullptr ? 1 : 0;
    for (; subtraction != nullptr; subtraction = centring_of(subtraction->result()))
      needless[subtraction->result()] = result;
  }

  const Rewriter& r_;
  std::vector<bool> ignores_mean_;  // by value: a number may be added to each of its rows
  std::map<ValueId, ValueId>
      joined_to_;                     // of each centred value: a later one of its sum, or itself
  std::map<ValueId, int64_t> gains_;  // by sum: its norms, less the terms centred on each call
};

// Twice, as a norm does it, so that equal values give zeros and the two can share their nodes.
ValueId centred_on_each_call(Rewriter& r, ValueId x) {
  const int64_t width = r[x].shape.back();
  const auto sum_of = [&](ValueId rows, double weight) {
    return node(r, Xnn::FullyConnected,
                {rows, constant(r, DType::F32, {1, width}, std::vector(width, weight))});
  };
  const auto count = static_cast<double>(width);
  const ValueId near = binary(r, Xnn::Subtract, x, sum_of(x, 1 / count));
  return binary(r, Xnn::Subtract, near, divide(r, sum_of(near, 1), count));
}

void centre_terms(Rewriter& r, const Op& op, const CentringPlan& plan) {
  if (auto layer = Layer::of(r, &op)) {
    layer->weight = without_mean(r, layer->matrix(r), 0);
    if (layer->bias != kNoValue) layer->bias = without_mean(r, layer->bias, 0);
    return r.replace(layer->emit(r));
  }
  std::vector<ValueId> terms = op.inputs;
  for (ValueId& term : terms) {
    if (!plan.is_centred(term))
      term = r[term].is_constant() ? without_mean(r, term, r[term].rank() - 1)
                                   : centred_on_each_call(r, term);
  }
  r.replace(rebuilt(r, op, terms));
}

size_t centre_sums(Graph& graph, const Options& options, Ledger& ledger) {
  if (std::ranges::none_of(graph.ops, [](const Op& op) { return op.is(Xnn::Subtract); })) return 0;
  Rewriter rewriter(graph, options, ledger);
  const CentringPlan plan(rewriter);
  if (plan.needless.empty()) return 0;
  const size_t terms = rewriter.sweep([&](Rewriter& r, const Op& op) {
    if (plan.to_rebuild.contains(op.result())) centre_terms(r, op, plan);
  });
  if (terms < plan.to_rebuild.size()) return terms;  // which is still right
  return Rewriter(graph, options, ledger).sweep([&](Rewriter& r, const Op& op) {
    if (plan.needless.contains(op.result())) r.replace(op.operand());
  });
}

}  // namespace

const Pass kCentredSums = {
    .info = {.name = "centred-sums",
             .description = "subtractions of a mean folded into earlier layers",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding},
    .body = centre_sums,
    .gains_little = true};

}  // namespace modelwhy::passes
