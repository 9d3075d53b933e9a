#include "formats/coreml/evaluate/whole_program.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "evaluate/plain.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/node.h"
#include "formats/coreml/payload.h"
#include "formats/coreml/read/bounds.h"

namespace modelwhy::coreml {
namespace {

using Features = std::map<std::string, Value>;

std::vector<Input> described_order(const Stage& stage) {
  std::vector<Input> inputs = stage.inputs;
  std::erase_if(inputs, [](const Input& input) { return input.is_state; });
  std::ranges::stable_sort(inputs, {}, &Input::position);
  return inputs;
}

// Keeps only the tensors that are still to be read, and expands a weight when it is first read.
class StageRun {
 public:
  StageRun(const Graph& graph, const Stage& stage)
      : graph_(graph), stage_(stage), run_(graph, Run::Scope::Program) {
    if (stage.form == Form::Network)
      fail("the evaluator takes ML Programs, and this is a NeuralNetwork");
    if (stage.form == Form::Opaque)
      fail("the evaluator has no {}", graph.ops.at(stage.first_op).type);
    for (size_t id = stage.first_op; id < stage.end_op; ++id) {
      const Op& op = graph.ops[id];
      if (family_of(op.type) == Family::Weight) {
        for (const ValueId output : op.outputs) expansions_[output] = &op;
      } else {
        for (const ValueId input : op.inputs) last_reader_[input] = id;
      }
    }
    for (const ValueId output : stage.outputs) last_reader_.erase(output);
  }

  std::vector<Value> outputs_for(const Features& features) {
    for (const Input& input : stage_.inputs) run_.set(input.value, tensor_for(input, features));
    for (size_t id = stage_.first_op; id < stage_.end_op; ++id) {
      const Op& op = graph_.ops[id];
      if (family_of(op.type) == Family::Weight) continue;
      for (const ValueId input : op.inputs) expand(input);
      step(op);
      for (const ValueId input : op.inputs) {
        if (last_reader_.contains(input) && last_reader_[input] == id) run_.drop(input);
      }
    }
    std::vector<Value> outputs;
    for (const ValueId id : stage_.outputs) {
      expand(id);
      if (!run_.has(id)) continue;  // a classifier's label
      if (std::cmp_not_equal(run_[id].data.size(), run_[id].bytes()))
        fail("a weight cannot be read");
      outputs.push_back(run_[id]);
      outputs.back().name = graph_[id].name;
    }
    return outputs;
  }

 private:
  Value tensor_for(const Input& input, const Features& features) const {
    const Value& declared = graph_[input.value];
    if (input.is_state) return random_tensor(declared, 0, 0, 0);
    if (!features.contains(input.name)) fail("nothing gives its input '{}'", input.name);
    Value tensor = plain_tensor(features.at(input.name), declared.dtype);
    // ExecuTorch passes a scalar to Core ML as a vector of one.
    if (!input.is_flexible() && tensor.elements() == declared.elements())
      tensor.shape = declared.shape;
    return tensor;
  }

  void expand(ValueId id, int depth = 0) {
    if (run_.has(id) || !expansions_.contains(id)) return;
    require_shallow(depth, "compressed weights");
    const Op& op = *expansions_.at(id);
    for (const ValueId input : op.inputs) expand(input, depth + 1);
    run_.step(op);
  }

  void step(const Op& op) {
    const auto copy = [&](std::string_view from, ValueId to) {
      if (op.input(from) == kNoValue || to == kNoValue) fail("{} lacks an argument", op.type);
      run_.set(to, run_[op.input(from)]);
    };
    const ValueId result = op.outputs.empty() ? kNoValue : op.outputs.back();
    if (op.type == "read_state") {
      copy("input", result);
    } else if (op.type == "write_state") {
      copy("data", op.input("input"));
    } else if (op.type == "coreml_update_state") {
      copy("value", op.input("state"));
      copy("value", result);
    } else if (op.type == "classify") {
      copy("probabilities", result);  // in place of their dictionary
    } else {
      run_.step(op);
    }
  }

  const Graph& graph_;
  const Stage& stage_;
  Run run_;
  std::unordered_map<ValueId, const Op*> expansions_;
  std::unordered_map<ValueId, size_t> last_reader_;
};

// The exporter leaves these around a call.
bool only_converts(const Graph& method, const Op& op) {
  return (op.kind == Kind::View || op.kind == Kind::Cast || op.kind == Kind::Copy) &&
         op.name.find("quantize") == std::string::npos && op.inputs.size() == 1 &&
         op.outputs.size() == 1 && method[op.inputs[0]].is_tensor() &&
         (op.kind != Kind::View || !method[op.outputs[0]].dynamic);
}

}  // namespace

std::vector<Input> fed_inputs(const Program& program) {
  std::vector<Input> inputs;
  for (const Stage& stage : program.stages) {
    for (const Input& input : described_order(stage)) {
      if (std::ranges::count(program.graph.inputs, input.value) > 0) inputs.push_back(input);
    }
  }
  return inputs;
}

std::vector<Value> evaluate_program(const Program& program, const std::vector<Value>& inputs) {
  Features features;
  size_t position = 0;
  for (const Input& input : fed_inputs(program)) features[input.name] = inputs.at(position++);
  std::vector<Value> outputs;
  for (const Stage& stage : program.stages) {
    outputs = StageRun(program.graph, stage).outputs_for(features);
    for (const Value& output : outputs) features[output.name] = output;
  }
  return outputs;
}

std::vector<Value> evaluate_calls(const Graph& method, const Program& program,
                                  const std::vector<Value>& inputs) {
  for (const Op& op : method.ops) {
    if (!is_coreml_call(op) && !only_converts(method, op))
      fail("it mixes Core ML with other ops, such as {}, which the evaluator does not run",
           op.type);
  }
  if (std::ranges::count_if(method.ops, is_coreml_call) != std::ssize(program.stages))
    fail("the evaluator takes no pipeline inside a .pte");
  Run values(method);
  for (size_t i = 0; i < method.inputs.size(); ++i) values.set(method.inputs[i], inputs.at(i));
  const auto tensor = [&](ValueId id) {
    if (!values.has(id) || !values[id].is_tensor())
      fail("the evaluator takes no state or number that ExecuTorch keeps");
    return values[id];
  };
  auto stage = program.stages.begin();
  for (const Op& op : method.ops) {
    if (!is_coreml_call(op)) {
      const Value& declared = method[op.outputs[0]];
      Value result = plain_tensor(tensor(op.inputs[0]), declared.dtype);
      if (op.kind == Kind::View) {
        if (!declared.dim_order.empty() || declared.elements() != result.elements())
          fail("the evaluator does not take these arguments of {}", op.type);
        result.shape = declared.shape;
      }
      values.set(op.outputs[0], result);
      continue;
    }
    const std::vector<Input> wanted = described_order(*stage);
    if (wanted.size() != op.inputs.size()) fail("a call of Core ML does not fit its model");
    Features features;
    for (size_t i = 0; i < wanted.size(); ++i) features[wanted[i].name] = tensor(op.inputs[i]);
    const std::vector<Value> results = StageRun(program.graph, *stage++).outputs_for(features);
    if (results.size() != op.outputs.size()) fail("a call of Core ML does not fit its model");
    for (size_t i = 0; i < results.size(); ++i) values.set(op.outputs[i], results[i]);
  }
  std::vector<Value> outputs;
  for (const ValueId id : method.outputs) {
    outputs.push_back(tensor(id));
    outputs.back().name.clear();
  }
  return outputs;
}

}  // namespace modelwhy::coreml
