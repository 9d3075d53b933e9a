// Values that no input reaches are computed once, by writing their ops as a program of its own and
// running it on the stock runtime. So they are bit for bit what each call would have computed.

#include <algorithm>
#include <cmath>

#include "ir/elements.h"
#include "passes/pass.h"
#include "passes/quantize/narrow_weights.h"
#include "passes/simplify/constant_choice.h"
#include "rewrite/dead_code.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLargestFoldedFill = 4096;

// The ops that compute the wanted values, which are its outputs.
Graph program_for(const Graph& graph, const std::vector<Foldable>& wanted) {
  const Dataflow flow(graph);
  Graph program{.name = "forward", .values = graph.values};
  for (const Foldable& foldable : wanted) program.outputs.push_back(foldable.value);
  for (const Op& op : graph.ops) {
    if (!op.outputs.empty() && flow.is_input_independent(op.result())) program.ops.push_back(op);
  }
  for (Value& value : program.values) {
    if (value.storage == Storage::State) value.storage = Storage::Computed;  // needs no memory here
  }
  remove_dead_code(program);
  return program;
}

// full_like reads only the shape of its input.
void fold_static_fill(Rewriter& r, const Op& op) {
  const Value& result = r[op.result()];
  if (!op.is(Aten::FullLike) || result.dynamic || result.bytes() > kLargestFoldedFill ||
      result.dtype > DType::F64)
    return;
  // A double holds every integer up to 2^53, and bf16 is not rounded here as the kernel rounds it.
  constexpr double kLargestExact = 0x1p53;
  const double number = uniform_value(r.graph(), r.flow(), op.result()).value_or(NAN);
  require(is_float(result.dtype)
              ? !std::isnan(number) && (result.dtype != DType::BF16 || number == 0)
              : std::abs(number) < kLargestExact,
          "a stored copy of its number might not be exact");
  const std::vector elements(result.elements(), number);
  r.replace(r.add_constant({.dtype = result.dtype,
                            .shape = result.shape,
                            .data = encode_elements(result.dtype, elements)}));
}

// Some rows tell how all were quantized. If another then fails, the file's limit on growth holds.
bool can_be_narrowed(Value matrix, size_t output_axis) {
  constexpr int64_t kRowsTried = 32;
  const Ints strides = strides_of(matrix.shape);
  const int64_t step = std::max<int64_t>(matrix.shape[output_axis] / kRowsTried, 1);
  matrix.shape = {matrix.shape[output_axis] / step, matrix.shape[1 - output_axis]};
  std::vector<double> rows;
  for (int64_t i = 0; i < matrix.elements(); ++i) {
    rows.push_back(element_at(matrix.dtype, matrix.data,
                              i / matrix.shape[1] * step * strides[output_axis] +
                                  i % matrix.shape[1] * strides[1 - output_axis]));
  }
  matrix.data = encode_elements(matrix.dtype, rows);
  return narrowed(matrix).has_value();
}

// For each value, whether it is a constant that another method has too, or is made from one.
std::vector<bool> find_shared(const Graph& graph) {
  std::vector<bool> shared;
  for (const Value& value : graph.values) shared.push_back(value.marks.is_shared);
  for (const Op& op : graph.ops) {
    if (std::ranges::none_of(op.inputs, [&](ValueId input) { return shared[input]; })) continue;
    for (const ValueId output : op.outputs) shared[output] = true;
  }
  return shared;
}

size_t fold_constants(Graph& graph, const Options& options, Ledger& ledger) {
  const size_t ops_before = graph.ops.size();
  remove_dead_code(graph);
  Rewriter(graph, options, ledger).sweep(fold_static_fill);
  auto [chosen, spare_bytes] = choose_constants(graph, options.most_constant_bytes);
  if (chosen.empty()) return ops_before - graph.ops.size();

  const Values results = options.evaluate(program_for(graph, chosen));
  const std::vector<bool> shared = find_shared(graph);
  std::map<ValueId, ValueId> stored;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const auto& [value, growth, narrow_axis] = chosen[i];
    const Value& type = results.at(i);
    const bool is_narrow = narrow_axis && can_be_narrowed(type, *narrow_axis);
    if (narrow_axis && !is_narrow) {
      if (growth > spare_bytes) continue;
      spare_bytes -= growth;
    }
    stored[value] = graph.add({.dtype = type.dtype,
                               .shape = type.shape,
                               .dim_order = type.dim_order,
                               .storage = Storage::Constant,
                               .data = type.data,
                               .marks = {.is_shared = shared[value], .expanded = is_narrow}});
  }
  substitute(graph, stored);
  remove_dead_code(graph);
  return ops_before - graph.ops.size();
}

}  // namespace

const Pass kConstants = {
    .info = {.name = "constants",
             .description = "ops on constants precomputed, and unused ops removed",
             .phase = Phase::Simplify,
             .exactness = Exactness::Exact,
             .repairs = "constant-work"},
    .body = fold_constants};

}  // namespace modelwhy::passes
