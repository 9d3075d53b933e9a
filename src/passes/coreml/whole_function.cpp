#include "passes/coreml/whole_function.h"

#include <algorithm>

#include "base/error.h"
#include "evaluate/error.h"
#include "evaluate/plain.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/node.h"

namespace modelwhy::coreml {
namespace {

// As for a .pte: where a model magnifies rounding, the new function may be this many times as far
// from a more exact result as the old one.
constexpr double kMostFarther = 4;

void make_up(const Graph& graph, ValueId id, uint64_t seed, double high, Tensors& tensors) {
  const Value& type = graph[id];
  if (!type.is_tensor() || !type.sizing.sized || tensors.contains(id)) return;
  tensors[id] =
      random_tensor(type, high == 1 && is_float(type.dtype) ? -1 : 0, high, id + (seed << 32U));
}

void step(const Graph& graph, const Op& op, Gaps gaps, Run& run) {
  try {
    if (op.type == "read_state") {
      run.set(op.outputs.at(0), run[op.input("input")]);
    } else if (op.type == "write_state") {
      run.set(op.input("input"), run[op.input("data")]);
    } else {
      run.step(op);
    }
  } catch (const Error&) {
    if (gaps == Gaps::Fail) throw;
    Tensors results;
    for (const ValueId id : op.outputs) make_up(graph, id, 0, 1, results);
    for (auto& [id, tensor] : results) run.set(id, std::move(tensor));
  }
}

// A last bit can decide a comparison or an index. So where floats give something else, or go into
// an op that cannot be run, it is they that are compared, and all runs go on from the old results.
class Junctions {
 public:
  std::vector<Value> results_of(const Graph& graph, const Tensors& inputs) {
    const bool is_first = !std::exchange(has_run_, true);
    std::vector<Value> results =
        run_function(graph, inputs, Gaps::MakeUp, [&](const Op& op, Run& run) {
          if (op.outputs.empty() ||
              !(is_first ? is_junction(graph, op) : kept_.contains(op.outputs[0])))
            return;
          std::vector<Value>& seen = seen_[op.outputs[0]];
          seen.clear();
          for (const ValueId id : op.inputs) {
            if (is_computed_float(graph[id]) && run.has(id)) seen.push_back(run[id]);
          }
          for (const ValueId id : op.outputs) {
            if (is_first) kept_[id] = run[id];
            if (!is_float(graph[id].dtype)) run.set(id, kept_.at(id));
          }
        });
    // One that a repair has replaced still holds what the old function had.
    for (const auto& [id, seen] : seen_) results.insert(results.end(), seen.begin(), seen.end());
    return results;
  }

 private:
  static bool is_computed_float(const Value& value) {
    return value.is_tensor() && is_float(value.dtype) && !is_weight(value);
  }

  static bool is_junction(const Graph& graph, const Op& op) {
    const auto is_discrete = [&](ValueId id) { return !is_float(graph[id].dtype); };
    const Family family = family_of(op.type);
    return op.type != "shape" && (family == Family::Control || family == Family::Unknown ||
                                  (std::ranges::any_of(op.outputs, is_discrete) &&
                                   std::ranges::any_of(op.inputs, [&](ValueId id) {
                                     return is_computed_float(graph[id]);
                                   })));
  }

  bool has_run_ = false;
  Tensors kept_;
  std::map<ValueId, std::vector<Value>> seen_;
};

double largest_error(const std::vector<Value>& expected, const std::vector<Value>& actual) {
  double largest = expected.size() == actual.size() ? 0 : INFINITY;
  for (size_t i = 0; i < std::min(expected.size(), actual.size()); ++i) {
    if (expected[i].data.empty()) continue;
    const Value other = expected[i].dtype == actual[i].dtype
                            ? actual[i]
                            : plain_tensor(actual[i], expected[i].dtype);
    largest =
        std::max(largest, ErrorMeasure(expected[i], {.only_where_finite = true}).largest(other));
  }
  return largest;
}

}  // namespace

Graph in_fp32(Graph graph) {
  const auto widen = [&](ValueId id) {
    Value& value = graph[id];
    if (!value.is_tensor() || value.dtype != DType::F16) return;
    if (value.is_constant() && !value.data.empty())
      value.data = plain_tensor(value, DType::F32).data;
    value.dtype = DType::F32;
  };
  std::ranges::for_each(graph.inputs, widen);
  for (const Op& op : graph.ops) {
    if (op.type == "const") continue;
    std::ranges::for_each(op.outputs, widen);
    // Products read any type, and their weights are most of a model.
    for (const ValueId id : op.inputs) {
      if (id != op.input("weight")) widen(id);
    }
  }
  return graph;
}

Tensors inputs_in(const Graph& graph, const std::vector<Value>& arrays) {
  Tensors inputs;
  for (const ValueId id : graph.inputs) {
    const auto array = std::ranges::find(arrays, graph[id].name, &Value::name);
    if (array != arrays.end()) inputs[id] = plain_tensor(*array, graph[id].dtype);
  }
  return inputs;
}

Tensors with_made_up_inputs(const Function& function, Tensors given, uint64_t seed) {
  constexpr double kBrightest = 255;
  for (const ValueId id : function.graph.inputs) {
    const auto input = std::ranges::find(function.inputs, function.graph[id].name, &Input::name);
    make_up(function.graph, id, seed,
            input != function.inputs.end() && input->is_image ? kBrightest : 1, given);
  }
  return given;
}

std::vector<Value> run_function(const Graph& graph, const Tensors& inputs, Gaps gaps,
                                const Watcher& watch) {
  std::vector<ValueId> results = graph.outputs;
  std::ranges::copy_if(graph.inputs, std::back_inserter(results),
                       [&](ValueId id) { return graph[id].storage == Storage::State; });
  std::map<ValueId, const Op*> last_readers;
  for (const Op& op : graph.ops) {
    for (const ValueId id : op.inputs) last_readers[id] = &op;
  }
  for (const ValueId id : results) last_readers[id] = nullptr;
  Run run(graph, Run::Scope::Program);
  for (const auto& [id, tensor] : inputs)
    run.set(id, tensor.dtype == graph[id].dtype ? tensor : plain_tensor(tensor, graph[id].dtype));
  for (const Op& op : graph.ops) {
    if (op.type == "const") continue;
    step(graph, op, gaps, run);
    if (watch) watch(op, run);
    for (const ValueId id : op.inputs) {
      if (last_readers[id] == &op) run.drop(id);
    }
  }
  std::vector<Value> tensors;
  tensors.reserve(results.size());
  for (const ValueId id : results) {
    tensors.push_back(run[id]);
    tensors.back().name = graph[id].name;
  }
  return tensors;
}

void check_whole(const Function& old, const Function& repaired, const Tensors& examples,
                 RegionVerifier& checks) {
  const Tensors inputs = with_made_up_inputs(old, examples);
  Junctions junctions;
  const std::vector<Value> expected = junctions.results_of(old.graph, inputs);
  const std::vector<Value> actual = junctions.results_of(repaired.graph, inputs);
  const bool has_halves = std::ranges::any_of(
      old.graph.values, [](const Value& value) { return value.dtype == DType::F16; });
  double limit = rounding_limit(has_halves ? DType::F16 : DType::F32);
  double error = largest_error(expected, actual);
  if (error > limit && has_halves) {
    const std::vector<Value> truth = junctions.results_of(in_fp32(old.graph), inputs);
    if (const double own = largest_error(truth, expected); std::isfinite(own)) {
      limit = std::max(limit, kMostFarther * own);
      error = largest_error(truth, actual);
    }
  }
  checks.judge("function " + old.graph.name, error, limit);
  checks.has_run_whole = true;
}

}  // namespace modelwhy::coreml
