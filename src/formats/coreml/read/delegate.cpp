#include <algorithm>

#include "base/error.h"
#include "formats/coreml/payload.h"
#include "formats/coreml/read/package.h"
#include "formats/coreml/reader.h"

namespace modelwhy::coreml {
namespace {

void add_call(Builder& builder, const Model& model, const Op& call) {
  const CalledModel called = model_called_by(call, model);
  builder.set_function(called.function);
  const Folder root = unflatten(called.data);
  for (const char* name : {"model.mlmodelc", "model.mlpackage"}) {
    if (!is_model_folder(root.at(name))) continue;
    within(name, [&] { add_model_folder(builder, root.at(name)); });
    return;
  }
  fail("holds no model.mlpackage or model.mlmodelc");
}

DeviceSet units_of(const Payload& payload) {
  for (const auto& [key, value] : payload.options) {
    if (key == "compute_units") return compute_units(value.text()).value_or(kAllDevices);
  }
  return kAllDevices;
}

}  // namespace

bool calls_coreml(const Graph& method) { return std::ranges::any_of(method.ops, is_coreml_call); }

Program read_delegates(const Model& model, const Graph& method, const ReadOptions& options) {
  Program program{.path = model.path,
                  .format = model.format,
                  .file_bytes = model.file_bytes,
                  .graph = method,
                  .remarks = model.remarks,
                  .is_in_pte = true};
  for (const Graph& other : model.methods) {
    if (!other.ops.empty()) program.functions.push_back(other.name);
  }
  std::vector<Op>& ops = program.graph.ops;
  ops.clear();
  Builder builder(program, options);
  for (const Op& op : method.ops) {
    if (!is_coreml_call(op)) {
      if (op.kind != Kind::View && op.kind != Kind::Label) ops.push_back(op);
      continue;
    }
    const size_t first_op = ops.size();
    const size_t first_stage = program.stages.size();
    within(fmt::format("{}: the Core ML call at instruction {}", model.path, op.instruction),
           [&] { add_call(builder, model, op); });
    for (size_t i = first_op; i < ops.size(); ++i) ops[i].instruction = op.instruction;
    for (size_t i = first_stage; i < program.stages.size(); ++i) {
      program.stages[i].units = units_of(*op.payload);
    }
  }
  within(model.path, [&] { builder.finish(); });
  return program;
}

}  // namespace modelwhy::coreml
