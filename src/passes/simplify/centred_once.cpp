// A lowered norm takes off the mean twice, since what rounding leaves of a large mean would be
// magnified. Rows that trained weights have made are spread widely around their mean, and so are
// their sums and norms. For those, once is enough.

#include <algorithm>
#include <numeric>

#include "ir/elements.h"
#include "passes/pass.h"
#include "rewrite/facts/match.h"
#include "rewrite/facts/row_means.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kMostSampledChannels = 32;

// Whether the mean is at most two deviations. A sum of 1,024 such independent terms has one of at
// most 64, which leaves an error of 3e-5.
bool is_spread_out(double sum, double squares, int64_t count) {
  const double of_mean = sum * sum / static_cast<double>(count);
  return of_mean <= 4 * (squares - of_mean);
}

// Judged by the first channels.
bool has_spread_rows(const Value& constant) {
  constexpr int64_t kMostRows = 1024;
  const int64_t width = width_of(constant);
  if (!can_be_read(constant) || width < 2 || constant.elements() > kMostRows * width) return false;
  const int64_t count = std::min(width, kMostSampledChannels);
  for (int64_t first = 0; first < constant.elements(); first += width) {
    const std::vector<double> row = elements_of(constant.dtype, constant.data, first, count);
    if (!is_spread_out(std::reduce(row.begin(), row.end()),
                       std::inner_product(row.begin(), row.end(), row.begin(), 0.0), count))
      return false;
  }
  return true;
}

bool has_spread_columns(const Value& matrix, int64_t rows) {
  const int64_t width = matrix.elements() / rows;
  const int64_t count = std::min(rows, kMostSampledChannels);
  const std::vector<double> elements = elements_of(matrix.dtype, matrix.data, 0, count * width);
  for (int64_t column = 0; column < width; ++column) {
    double sum = 0;
    double squares = 0;
    for (int64_t at = column; at < count * width; at += width) {
      sum += elements[at];
      squares += elements[at] * elements[at];
    }
    if (!is_spread_out(sum, squares, count)) return false;
  }
  return true;
}

// No input may reach all channels alike, as it could be much larger than the others.
bool spreads_rows(const Rewriter& r, const Layer& layer) {
  const Value& weight = r[layer.weight];
  if (clamp_of(*layer.op) || !can_be_read(weight) || has_round_numbers(weight) ||
      (layer.bias != kNoValue && !has_spread_rows(r[layer.bias])))
    return false;
  const bool has_channels_last =
      layer.op->is(Xnn::DepthwiseConv2d) ||
      (layer.op->kind == Kind::Linear && LayerOp{*layer.op}.is_weight_transposed());
  return has_channels_last ? has_spread_rows(weight)
                           : has_spread_columns(weight, width_of(r[layer.op->result()]));
}

// Knows of each value so far whether its rows are spread, or all zero.
class SecondCentrings {
 public:
  explicit SecondCentrings(const Rewriter& r) : r_(r), is_spread_(r.graph().values.size()) {
    for (const Op& op : r.graph().ops) {
      if (op.outputs.size() != 1 || !r.flow().is_movable(op)) continue;
      const Value& result = r[op.result()];
      is_spread_[op.result()] = is_plain_float(result) && width_of(result) > 1 &&
                                r.is_fixed(op.result(), result.rank() - 1) && gives_spread(op);
    }
  }

  bool is_needless(const Op& op) const { return follows_centring(op) && is_spread_[op.operand()]; }

 private:
  bool follows_centring(const Op& op) const {
    const Op* first = is_centring(r_, op) ? r_.flow().defining_op(op.operand()) : nullptr;
    return first != nullptr && is_centring(r_, *first);
  }

  bool is_spread(ValueId value) const { return is_spread_[value] || has_spread_rows(r_[value]); }

  bool gives_spread(const Op& op) const {
    if (const auto layer = Layer::of(r_, &op)) return spreads_rows(r_, *layer);
    if (is_centring(r_, op)) return is_spread_[op.operand()] || follows_centring(op);
    const int64_t width = width_of(r_[op.result()]);
    const auto has_spread_parts = [&](ValueId input) {
      return !r_[input].is_tensor() || (is_spread(input) && width % width_of(r_[input]) == 0);
    };

    if (const auto pair = as<BinaryOp>(op); pair && function_of(r_.graph(), op) == Xnn::Multiply)
      return std::ranges::any_of(pair->both_ways(), [&](const auto& operands) {
        const Value& factor = r_[operands.second];
        return is_spread_[operands.first] && (factor.is_constant() || width_of(factor) <= 1);
      });
    const auto swap = as<TransposeOp>(op);
    const bool keeps_rows = (op.is(Xnn::Add) && !clamp_of(op)) || is_reshaping(op) ||
                            op.is(Xnn::StaticSlice) || ConcatOp::matches(op) ||
                            (swap && swap->keeps_last_axis());
    return keeps_rows && std::ranges::all_of(op.inputs, has_spread_parts);
  }

  const Rewriter& r_;
  std::vector<bool> is_spread_;
};

size_t centre_once(Graph& graph, const Options& options, Ledger& ledger) {
  if (std::ranges::none_of(graph.ops, [](const Op& op) { return op.is(Xnn::Subtract); })) return 0;
  Rewriter rewriter(graph, options, ledger);
  const SecondCentrings centrings(rewriter);
  return rewriter.sweep([&](Rewriter& r, const Op& op) {
    if (centrings.is_needless(op)) r.replace(op.operand());
  });
}

}  // namespace

const Pass kCentredOnce = {.info = {.name = "centred-once",
                                    .description = "second subtractions of a mean removed",
                                    .phase = Phase::Simplify,
                                    .exactness = Exactness::Rounding},
                           .body = centre_once,
                           .gains_little = true};

}  // namespace modelwhy::passes
