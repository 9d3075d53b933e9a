// Values that no input reaches are computed once, by writing their ops as a program of its own and
// running it on the stock runtime. So they are bit for bit what each call would have computed.

#include <algorithm>
#include <cmath>
#include <set>

#include "executorch/writer.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "passes/tidy.h"

namespace modelwhy::passes {
namespace {

// A fill or an expand is as quick to make as to read, so only a small one is worth storing.
constexpr int64_t kSmallBytes = 4096;
// Any other value may outgrow its sources by this much, or by a twentieth of all weights.
constexpr int64_t kLeastGrowthAllowed = 1 << 20;
constexpr int64_t kShareOfWeights = 20;
// All that one pass stores, weights included. Dequantizing 4-bit weights makes them 8 times larger.
constexpr int64_t kLeastBudget = 256 << 20;
constexpr int64_t kBudgetInWeights = 10;

class Selection {
 public:
  explicit Selection(const Graph& graph)
      : graph_(graph), flow_(graph), from_too_large_(graph.values.size()) {
    int64_t weights = 0;
    for (const Value& value : graph.values)
      weights += value.is_constant() ? static_cast<int64_t>(value.data.size()) : 0;
    growth_allowed_ = std::max(kLeastGrowthAllowed, weights / kShareOfWeights);
    const int64_t whole_budget = budget_ = std::max(kLeastBudget, kBudgetInWeights * weights);
    for (const Op& op : graph.ops) {
      if (!op.outputs.empty() && flow_.is_input_independent(op.outputs[0])) {
        const bool is_out_of_reach = std::ranges::any_of(op.inputs, [&](ValueId input) {
          return from_too_large_[input] || graph[input].bytes() > whole_budget;
        });
        for (const ValueId output : op.outputs) from_too_large_[output] = is_out_of_reach;
        continue;
      }
      for (const ValueId input : op.inputs) choose(input, is_weight(op, input));
    }
    for (const ValueId output : graph.outputs) choose(output, false);
  }

  std::vector<ValueId> values() const { return {chosen_.begin(), chosen_.end()}; }

 private:
  // A stored weight frees its layer for XNNPACK, which is worth any growth.
  static bool is_weight(const Op& op, ValueId input) {
    return op.is_kernel() &&
           (op.kind == Kind::Convolution || op.kind == Kind::Linear || op.type == "mm") &&
           (input == op.input("weight") || input == op.input("bias"));
  }

  // Whether the constants that it is computed from have at least so many bytes.
  bool has_sources_of(ValueId value, int64_t bytes) const {
    std::set<ValueId> seen;
    for (std::vector<ValueId> open = {value}; !open.empty() && bytes > 0;) {
      const ValueId next = open.back();
      open.pop_back();
      if (!seen.insert(next).second) continue;
      if (flow_.producer(next) == kNoOp) {
        bytes -= graph_[next].bytes();
      } else {
        std::ranges::copy(graph_.ops[flow_.producer(next)].inputs, std::back_inserter(open));
      }
    }
    return bytes <= 0;
  }

  bool is_worth_storing(ValueId value) const {
    if (graph_[value].bytes() <= kSmallBytes) return true;
    const Op* maker = flow_.source(behind_reshapes(graph_, flow_, value));
    if (maker != nullptr && (maker->type == "expand_copy" || maker->kind == Kind::Fill) &&
        maker->type != "arange")
      return false;
    return has_sources_of(value, graph_[value].bytes() - growth_allowed_);
  }

  // Chooses the value, or else what it is computed from.
  void choose(ValueId first, bool at_any_growth) {
    for (std::vector<ValueId> open = {first}; !open.empty(); at_any_growth = false) {
      const ValueId value = open.back();
      open.pop_back();
      if (flow_.producer(value) == kNoOp || !flow_.is_input_independent(value) ||
          chosen_.contains(value))
        continue;
      const Value& type = graph_[value];
      const bool can_be_stored = type.is_tensor() && !type.quantization &&
                                 !flow_.shares_returned_memory(value) && type.bytes() <= budget_ &&
                                 !from_too_large_[value];
      if (can_be_stored && (at_any_growth || is_worth_storing(value))) {
        chosen_.insert(value);
        budget_ -= type.bytes();
      } else if (passed_over_.insert(value).second) {
        std::ranges::copy(graph_.ops[flow_.producer(value)].inputs, std::back_inserter(open));
      }
    }
  }

  const Graph& graph_;
  const Dataflow flow_;
  int64_t growth_allowed_ = 0;
  int64_t budget_ = 0;
  std::vector<bool> from_too_large_;  // computing it would take a tensor beyond the budget
  std::set<ValueId> chosen_;
  std::set<ValueId> passed_over_;
};

Values evaluate(const Graph& graph, const std::vector<ValueId>& wanted, const RunOptions& options) {
  const Dataflow flow(graph);
  Graph program{.name = "forward", .values = graph.values, .outputs = wanted};
  for (const Op& op : graph.ops) {
    if (!op.outputs.empty() && flow.is_input_independent(op.outputs[0])) program.ops.push_back(op);
  }
  for (Value& value : program.values) {
    if (value.storage == Storage::State) value.storage = Storage::Computed;  // needs no memory here
  }
  tidy(program);
  TempDir scratch;
  const std::string path = scratch.new_path(".pte");
  executorch::write_pte({.methods = {std::move(program)}}, path);
  Runner runner(options);
  return runner.run(runner.load({.path = path, .method = "forward"}), {});
}

// full_like reads only the shape of its input.
void fold_static_fill(Rewriter& r, const Op& op) {
  const Value& result = r[op.outputs[0]];
  if (op.type != "full_like" || result.dynamic || result.bytes() > kSmallBytes ||
      result.dtype > DType::F64)
    return;
  // A double holds every integer up to 2^53, and bf16 is not rounded here as the kernel rounds it.
  constexpr double kLargestExact = 0x1p53;
  const double number = uniform_value(r.graph(), r.flow(), op.outputs[0]).value_or(NAN);
  require(is_float(result.dtype)
              ? !std::isnan(number) && (result.dtype != DType::BF16 || number == 0)
              : std::abs(number) < kLargestExact);
  const std::vector elements(result.elements(), number);
  r.replace(r.add_constant({.dtype = result.dtype,
                            .shape = result.shape,
                            .data = encode_elements(result.dtype, elements)}));
}

}  // namespace

size_t fold_constants(Graph& graph, const Options& options) {
  const size_t ops_before = graph.ops.size();
  tidy(graph);
  Rewriter::sweep(graph, options, fold_static_fill);
  const std::vector<ValueId> chosen = Selection(graph).values();
  if (chosen.empty()) return ops_before - graph.ops.size();

  const Values results = options.dry_run ? Values() : evaluate(graph, chosen, options.run);
  std::map<ValueId, ValueId> stored;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Value& type = options.dry_run ? graph[chosen[i]] : results.at(i);
    stored[chosen[i]] = graph.add({.dtype = type.dtype,
                                   .shape = type.shape,
                                   .dim_order = type.dim_order,
                                   .storage = Storage::Constant,
                                   .data = type.data});
  }
  substitute(graph, stored);
  tidy(graph);
  return ops_before - graph.ops.size();
}

}  // namespace modelwhy::passes
