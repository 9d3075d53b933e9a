#include "passes/simplify/constant_choice.h"

#include <algorithm>
#include <set>

#include "passes/growth.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

// A fill or an expand is as quick to make as to read, so only a small one is worth storing.
constexpr int64_t kAlwaysStoredBytes = 4096;
// Any other value may outgrow its sources by this much, or by a twentieth of all weights.
constexpr int64_t kLeastGrowthAllowed = 1 << 20;
constexpr int64_t kShareOfWeights = 20;
// All that one pass computes, weights included. Dequantizing 4-bit weights makes them 8 times
// larger.
constexpr int64_t kLeastBudget = 256 << 20;
constexpr int64_t kBudgetInWeights = 10;

class Selection {
 public:
  Selection(const Graph& graph, std::optional<int64_t> most_bytes)
      : graph_(graph), flow_(graph), from_too_large_(graph.values.size()) {
    const int64_t weights = constant_bytes(graph);
    choice_.spare_bytes = most_bytes ? *most_bytes - weights : kFileGrowth.of(weights);
    growth_allowed_ = std::max(kLeastGrowthAllowed, weights / kShareOfWeights);
    const int64_t whole_budget = budget_ = std::max(kLeastBudget, kBudgetInWeights * weights);
    for (const Op& op : graph.ops) {
      if (op.outputs.empty() || !flow_.is_input_independent(op.result())) continue;
      const bool is_out_of_reach = std::ranges::any_of(op.inputs, [&](ValueId input) {
        return from_too_large_[input] || graph[input].bytes() > whole_budget;
      });
      for (const ValueId output : op.outputs) from_too_large_[output] = is_out_of_reach;
    }
    // A stored weight frees its layer for XNNPACK, so weights have the first claim on growth.
    for (const bool for_weights : {true, false}) {
      for (const Op& op : graph.ops) {
        if (!op.outputs.empty() && flow_.is_input_independent(op.result())) continue;
        for (const ValueId input : op.inputs) {
          if (is_weight(op, input) == for_weights) choose(input, for_weights ? &op : nullptr);
        }
      }
    }
    for (const ValueId output : graph.outputs) choose(output, nullptr);
    std::ranges::sort(choice_.values, {}, &Foldable::value);
  }

  const ConstantChoice& choice() const { return choice_; }

 private:
  static bool is_weight(const Op& op, ValueId input) {
    if (const auto convolution = as<ConvolutionKernel>(op))
      return input == convolution->weight() || input == convolution->bias();
    const auto matmul = as<MatMulKernel>(op);
    return matmul && !op.is(Aten::Bmm) && (input == matmul->weight() || input == matmul->bias());
  }

  // The constants that it is computed from; or, where they are many, enough to match its size.
  std::vector<ValueId> sources_of(ValueId value) const {
    std::vector<ValueId> sources;
    std::set<ValueId> seen;
    int64_t missing = graph_[value].bytes();
    for (std::vector<ValueId> open = {value}; !open.empty() && missing > 0;) {
      const ValueId next = open.back();
      open.pop_back();
      if (!seen.insert(next).second) continue;
      if (flow_.producer(next) == kNoOp) {
        sources.push_back(next);
        missing -= graph_[next].bytes();
      } else {
        std::ranges::copy(graph_.ops[flow_.producer(next)].inputs, std::back_inserter(open));
      }
    }
    return sources;
  }

  int64_t bytes_of(const std::vector<ValueId>& values) const {
    int64_t bytes = 0;
    for (const ValueId value : values) bytes += graph_[value].bytes();
    return bytes;
  }

  bool is_worth_storing(ValueId value, const std::vector<ValueId>& sources) const {
    const Op* maker = flow_.defining_op(behind_reshapes(graph_, flow_, value));
    if (maker != nullptr && (maker->is(Aten::ExpandCopy) || maker->kind == Kind::Fill) &&
        !maker->is(Aten::Arange, Aten::ArangeFrom))
      return false;
    return graph_[value].bytes() - bytes_of(sources) <= growth_allowed_;
  }

  // Whether it is a narrow matrix, with at most a scale and a zero point for each row or column.
  bool is_widened(const Value& matrix, const std::vector<ValueId>& sources) const {
    if (matrix.dtype != DType::F32 || matrix.rank() != 2) return false;
    const auto is_large = [&](ValueId id) {
      return graph_[id].elements() > std::ranges::max(matrix.shape);
    };
    const auto large = std::ranges::find_if(sources, is_large);
    return std::ranges::count_if(sources, is_large) == 1 &&
           graph_[*large].bytes() < matrix.bytes() &&
           bits_of(graph_[*large].dtype) <= bits_of(DType::I8);
  }

  // Of the sources that nothing but such ops reads.
  int64_t bytes_freed(const std::vector<ValueId>& sources) const {
    int64_t bytes = 0;
    for (const ValueId source : sources) {
      const bool goes = std::ranges::all_of(flow_.consumers(source), [&](OpId id) {
        const Op& reader = graph_.ops[id];
        return !reader.outputs.empty() && flow_.is_input_independent(reader.result());
      });
      if (goes) bytes += graph_[source].bytes();
    }
    return bytes;
  }

  bool take(ValueId value, const Op* layer) {
    const Value& type = graph_[value];
    if (!type.is_tensor() || type.quantization || flow_.shares_returned_memory(value) ||
        type.bytes() > budget_ || from_too_large_[value])
      return false;
    Foldable foldable{value};
    if (type.bytes() > kAlwaysStoredBytes) {
      const std::vector<ValueId> sources = sources_of(value);
      if (layer == nullptr && !is_worth_storing(value, sources)) return false;
      foldable.growth = std::max<int64_t>(type.bytes() - bytes_freed(sources), 0);
      if (const auto matmul = as<MatMulKernel>(layer);
          matmul && value == matmul->weight() && is_widened(type, sources)) {
        foldable.narrow_axis = matmul->is_weight_transposed() ? 0 : 1;
      } else if (foldable.growth > std::max<int64_t>(choice_.spare_bytes, 0)) {
        return false;
      } else {
        choice_.spare_bytes -= foldable.growth;
      }
    }
    choice_.values.push_back(foldable);
    budget_ -= type.bytes();
    return true;
  }

  // Chooses the value, or else what it is computed from. `layer` is the op whose weight it is.
  void choose(ValueId first, const Op* layer) {
    for (std::vector<ValueId> open = {first}; !open.empty(); layer = nullptr) {
      const ValueId value = open.back();
      open.pop_back();
      if (flow_.producer(value) == kNoOp || !flow_.is_input_independent(value) ||
          chosen_.contains(value))
        continue;
      if (take(value, layer)) {
        chosen_.insert(value);
      } else if (passed_over_.insert(value).second) {
        std::ranges::copy(graph_.ops[flow_.producer(value)].inputs, std::back_inserter(open));
      }
    }
  }

  const Graph& graph_;
  const Dataflow flow_;
  ConstantChoice choice_;
  int64_t growth_allowed_ = 0;
  int64_t budget_ = 0;
  std::vector<bool> from_too_large_;  // computing it would take a tensor beyond the budget
  std::set<ValueId> chosen_;
  std::set<ValueId> passed_over_;
};

}  // namespace

ConstantChoice choose_constants(const Graph& graph, std::optional<int64_t> most_bytes) {
  return Selection(graph, most_bytes).choice();
}

int64_t constant_bytes(const Graph& graph) {
  int64_t bytes = 0;
  std::set<const void*> places;
  std::vector<bool> seen(graph.values.size());
  for (const Op& op : graph.ops) {
    for (const ValueId input : op.inputs) {
      const Value& value = graph[input];
      if (seen[input] || !value.is_constant()) continue;
      seen[input] = true;
      if (places.insert(value.data.place()).second)
        bytes += value.marks.expanded ? value.elements() : value.bytes();
    }
  }
  return bytes;
}

}  // namespace modelwhy::passes
