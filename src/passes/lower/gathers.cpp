// A gather along the last axis with stored indices, if they are the same for each row, or shift by
// one from row to row, as relative positions do. The columns are picked once for all rows: in the
// weights of the product that makes them, or by a product with ones and zeros.

#include <algorithm>

#include "ir/elements.h"
#include "passes/lower/picks.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/layer.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kMostOnesAndZeros = 1 << 17;

ValueId columns_of(Rewriter& r, ValueId x, const Ints& columns) {
  const Op* source = r.flow().has_one_use(x) ? r.flow().defining_op(x) : nullptr;
  if (source != nullptr && is_reshaping(*source) && r[source->operand()].rank() > 0 &&
      r[source->operand()].shape.back() == r[x].shape.back()) {
    Ints shape = r[x].shape;
    shape.back() = std::ssize(columns);
    return reshape(r, columns_of(r, source->operand(), columns), shape);
  }
  if (const auto matmul = as<MatMulOp>(source); matmul && r[matmul->rhs()].is_constant()) {
    const size_t axis = r[matmul->rhs()].rank() - (matmul->is_rhs_transposed() ? 2 : 1);
    return rebuilt(r, *source, {matmul->lhs(), gather(r, matmul->rhs(), axis, columns)});
  }
  if (auto layer = Layer::of(r, source);
      layer && source->kind == Kind::Linear && layer->owns_weight(r)) {
    layer->weight = gather(r, layer->matrix(r), 0, columns);
    if (layer->bias != kNoValue) layer->bias = gather(r, layer->bias, 0, columns);
    return layer->emit(r);
  }
  const Contents& contents = r.numerics().contents(x);
  require(contents.is_moderate() && !contents.nan && !contents.may_be_tiny(),
          "XNNPACK has no gather, and a product in its place would spread a NaN");
  const auto [first, last] = std::ranges::minmax(columns);
  const int64_t span = last - first + 1;
  require(span * std::ssize(columns) <= kMostOnesAndZeros, kTooLarge);
  std::vector<double> ones(span * columns.size());
  for (size_t i = 0; i < columns.size(); ++i) ones[i * span + columns[i] - first] = 1;
  return node(r, Xnn::FullyConnected,
              {slice(r, x, r[x].rank() - 1, first, span),
               constant(r, DType::F32, {std::ssize(columns), span}, ones)});
}

void lower_gather(Rewriter& r, const Op& op) {
  require(!op.is(Aten::GridSampler), "where it reads depends on data, and XNNPACK has no gather");
  const auto kernel = as<GatherKernel>(op);
  if (!kernel) return;
  const Value& table = r[kernel->table()];
  const Ints shape = r[op.result()].shape;
  ValueId index = kernel->index();
  if (const Op* source = r.flow().defining_op(index);
      source != nullptr && source->is(Aten::ExpandCopy))
    index = source->operand();
  require(r[index].is_constant() && r[index].rank() > 0 && r[index].dtype == DType::I64,
          "XNNPACK has no gather, and its indices are not stored numbers");
  require(table.dtype == DType::F32 && !table.is_constant(), kNotFloat);
  require(!table.dynamic && !r[op.result()].dynamic, kSizeVaries);
  require(table.dim_order.empty() && r[index].dim_order.empty() && r[op.result()].dim_order.empty(),
          kHasDimOrder);
  require(element_count(shape) > 0, kIsEmpty);
  require(shape.size() >= 2 && table.rank() == shape.size() &&
              kernel->axis(shape.size()) == shape.size() - 1 &&
              std::equal(shape.begin(), shape.end() - 1, table.shape.begin()),
          "XNNPACK has no gather, and this one does not pick columns");
  const int64_t rows = shape[shape.size() - 2];
  auto picks = picks_of(r[index], rows, shape.back());
  require(picks && std::ranges::max(picks->columns) < table.shape.back(),
          "XNNPACK has no gather, and its indices follow no pattern from row to row");
  if (!picks) return;
  require(picks->shifts || shape.back() <= table.shape.back(), kTooLarge);
  if (!picks->shifts) return r.replace(columns_of(r, kernel->table(), picks->columns));

  r.replace(shifted_rows(r, columns_of(r, kernel->table(), picks->columns), shape));
}

}  // namespace

const Pass kGathers = {.info = {.name = "gathers",
                                .description = "gathers of relative positions handed to XNNPACK",
                                .phase = Phase::Lower,
                                .exactness = Exactness::Rounding,
                                .repairs = "undelegated-op"},
                       .body = lower_gather};

}  // namespace modelwhy::passes
