// ExecuTorch's Core ML backend flattens a folder into a delegate's payload: the contents of the
// files, then an index in JSON, written backwards so that it can be read from the end.
//
//   {"nodes": [{"name": "metadata.json", "kind": 0, "dataRegion": {"offset": 0, "size": 126}},
//              {"name": "lowered_module", "kind": 1, "children": {"metadata.json": 0}}]}
//
// The last node is the root, and holds model.mlpackage or model.mlmodelc. When methods share
// weights, the payload is "CMJR" and {"key": ..., "functionName": ...}, and the folder is named
// data.

#include <algorithm>
#include <sstream>

#include "coreml/read/json.h"
#include "coreml/read/package.h"
#include "coreml/reader.h"

namespace modelwhy::coreml {
namespace {

constexpr std::string_view kBackend = "CoreMLBackend";
constexpr std::string_view kReferenceMagic = "CMJR";
constexpr size_t kLongestIndex = 1U << 20U;

bool is_coreml_call(const Op& op) { return op.payload && op.device == kBackend; }

// Children come before their folder, and each has one, so no index can make this loop or swell.
void collect(Json& nodes, size_t index, const std::string& path, const Bytes& payload,
             Folder::Files& files) {
  const Json node = std::exchange(nodes.at(index), nullptr);
  if (node.at("kind") == 0) {
    const Json& region = node.at("dataRegion");
    const Bytes data = payload.slice(region.at("offset"), region.at("size"), path);
    files[path] = {data.size(), [data] { return Bytes(data); }};
    return;
  }
  for (const auto& [name, child] : node.at("children").items()) {
    collect(nodes, child, path.empty() ? name : fmt::format("{}/{}", path, name), payload, files);
  }
}

Folder unflatten(const Bytes& payload) {
  const std::string_view text = payload.text();
  const auto length = static_cast<std::ptrdiff_t>(std::min(text.size(), kLongestIndex));
  std::istringstream backwards(std::string(text.rbegin(), text.rbegin() + length));
  return within("the index of its files", [&] {
    return reading_json([&] {
      Json index;
      backwards >> index;
      Folder::Files files;
      collect(index.at("nodes"), index.at("nodes").size() - 1, "", payload, files);
      return Folder(std::move(files));
    });
  });
}

void add_call(Builder& builder, const Model& model, const Op& call) {
  Bytes data = call.payload->data;
  builder.set_function("");
  if (data.has_at(0, kReferenceMagic)) {
    read_json(data.text().substr(kReferenceMagic.size()), [&](const Json& reference) {
      const std::string key = reference.at("key");
      if (!model.named_data.contains(key)) fail("its model '{}' is not in the file", key);
      builder.set_function(reference.value("functionName", ""));
      data = model.named_data.at(key);
    });
  }
  const Folder root = unflatten(data);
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
