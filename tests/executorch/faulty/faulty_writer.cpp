// modelwhy-faulty is modelwhy with this writer in place of its own. It makes the mistake that
// MODELWHY_FAULT names, so that tests can see the check refuse it. It is never installed.
// To study a repair that the check refuses, MODELWHY_KEEP names where to write a copy of it.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "formats/executorch/container.h"
#include "formats/executorch/flat.h"
#include "formats/executorch/writer.h"
#include "ir/elements.h"
#include "ir/ops/nodes.h"
#include "program_generated.h"
#include "rewrite/dead_code.h"

namespace modelwhy::executorch {

void write_sound_pte(Model model, const std::string& path);  // writer.cpp's own, renamed

namespace {

Op& first_of(Graph& graph, std::string_view type) {
  const auto found = std::ranges::find(graph.ops, type, &Op::type);
  if (found == graph.ops.end()) fail("there is no {} to break", type);
  return *found;
}

void drop_write_back(Graph& graph) {
  const Op write_back = first_of(graph, "copy_");
  std::erase_if(graph.ops, [&](const Op& op) { return op.outputs == write_back.outputs; });
  passes::substitute(graph, {{write_back.outputs[0], write_back.inputs[0]}});
}

void write_back_negated(Graph& graph) {
  Op& write_back = first_of(graph, "copy_");
  Op negate = xnn_op(Xnn::Negate, {write_back.inputs[1]});
  negate.outputs = {write_back.inputs[1] = graph.add({.shape = graph[negate.inputs[0]].shape})};
  graph.ops.insert(graph.ops.begin() + (&write_back - graph.ops.data()), negate);
}

// The new row goes into a copy of the cache, which this call reads and the next does not.
void update_a_copy(Graph& graph) {
  ValueId& cache = graph[first_of(graph, "index_put").outputs[0]].memory.overwrites;
  if (cache == kNoValue) fail("there is no update in place to break");
  cache = kNoValue;
}

// What keeps a fully masked row from becoming NaN is left out.
void drop_guard(Graph& graph) {
  const Op guard = first_of(graph, "where");
  passes::substitute(graph, {{guard.outputs[0], guard.input("other")}});
}

// That of the first product. In a quantized graph it is not folded, and stays a sum.
Value& first_bias(Graph& graph) {
  const Op& product = first_of(graph, "FullyConnected");
  return graph[product.inputs.size() > 2 ? product.inputs[2] : first_of(graph, "Add").inputs.at(1)];
}

// A norm's mean is a product here, so this also drops its epsilon.
void drop_bias(Graph& graph) {
  Value& bias = first_bias(graph);
  bias.data = encode_elements(bias.dtype, std::vector<double>(bias.elements()));
}

// Past the limit, but by no more than rounding comes to in some models.
void shift_bias(Graph& graph) {
  Value& bias = first_bias(graph);
  std::vector<double> elements = elements_of(bias);
  elements.at(0) += 1e-2;
  bias.data = encode_elements(bias.dtype, elements);
}

// Right at the largest size, and at no other.
void freeze_size(Graph& graph) {
  Op& reshape = first_of(graph, "StaticReshape");
  reshape.set(Attr::of_ints("new_shape", graph[reshape.outputs[0]].shape));
}

// It shows only while a pass makes such a node.
void fuse_wrongly(Model& model) {
  for (Graph& graph : model.methods) {
    for (Op& op : graph.ops) {
      if (op.type != "Gelu") continue;
      op.type = "Hardswish";
      op.name = "XNNHardswish";
    }
  }
}

// No stretch between the custom ops holds this.
void flip_custom_flags(Graph& graph) {
  for (Op& op : graph.ops) {
    for (Attr& attr : op.attrs) {
      if (!op.pure && attr.type == Attr::Type::Bool) attr.integer = 1 - attr.integer;
    }
  }
}

// Right, but far slower.
void negate_many_times(Graph& graph) {
  for (int i = 0; i < 2000; ++i) {
    Op negate = xnn_op(Xnn::Negate, {graph.outputs[0]});
    negate.outputs = {graph.outputs[0] = graph.add({.shape = graph[graph.outputs[0]].shape})};
    graph.ops.push_back(negate);
  }
}

const std::map<std::string_view, void (*)(Graph&)> kGraphFaults = {
    {"wrong-custom-flag", flip_custom_flags},
    {"slow-method", negate_many_times},
    {"wrong-axis",
     [](Graph& graph) {
       first_of(graph, "StaticTranspose").set(Attr::of_ints("perm", {2, 1, 0}));
     }},
    {"dropped-bias", drop_bias},
    {"shifted-bias", shift_bias},
    {"swapped-outputs", [](Graph& graph) { std::ranges::reverse(graph.outputs); }},
    {"stale-state", drop_write_back},
    {"wrong-state", write_back_negated},
    {"stale-cache", update_a_copy},
    {"unguarded-softmax", drop_guard},
    {"dropped-epsilon", drop_bias},
    {"frozen-size", freeze_size}};

// Overwrites the offset of a tensor that has one: a FlatBuffer leaves out a field that is 0.
void misplace(const std::string& path, std::string_view fault) {
  const Container container(Bytes::map_file(path));
  const fb::ExecutionPlan& plan = *container.program().execution_plan()->Get(0);
  const auto place_of = [&](int value) {
    return plan.values()->Get(value)->val_as_Tensor()->allocation_info();
  };
  const auto [low, high] =
      std::ranges::minmax({place_of(plan.outputs()->Get(0)), place_of(plan.outputs()->Get(1))}, {},
                          &fb::AllocationDetails::memory_offset_low);
  const std::map<std::string_view, uint32_t> offsets = {
      {"same-memory", low->memory_offset_low()},
      {"overlapping-memory", low->memory_offset_low() + 16},
      {"outside-arena", plan.non_const_buffer_sizes()->Get(1) - 16}};
  const uint8_t* field = reinterpret_cast<const flatbuffers::Table*>(high)->GetAddressOf(
      fb::AllocationDetails::VT_MEMORY_OFFSET_LOW);
  const Bytes& file = container.file();
  std::vector<uint8_t> bytes(file.data(), file.data() + file.size());
  std::memcpy(&bytes.at(field - file.data()), &offsets.at(fault), sizeof(uint32_t));
  write_file(path, {Bytes::of(std::move(bytes))});
}

// Weights with the same bytes get one name, whatever else is packed with them.
void name_by_bytes(const std::string& path) {
  const Container container(Bytes::map_file(path));
  std::string text(container.file().text());
  std::map<std::string_view, std::string> first_names;
  for (const auto& [name, data] : container.named_data()) {
    const std::string& first = first_names.try_emplace(data.text(), name).first->second;
    // The program's own list of names comes first, and stays.
    const size_t listed = text.find(name);
    for (size_t at = listed; (at = text.find(name, at + 1)) != std::string::npos;)
      text.replace(at, name.size(), first);
  }
  write_file(path, {Bytes::of(std::vector<uint8_t>(text.begin(), text.end()))});
}

}  // namespace

void write_pte(Model model, const std::string& path) {
  const char* fault = std::getenv("MODELWHY_FAULT");
  const char* copy = std::getenv("MODELWHY_KEEP");
  if (copy != nullptr && !model.path.empty() && !std::filesystem::exists(copy))
    write_sound_pte(model, copy);
  if (fault != nullptr && fault == std::string_view("always-swapped")) {
    std::ranges::reverse(model.methods.back().outputs);
    return write_sound_pte(std::move(model), path);
  }
  // For other mistakes, the programs that fold constants or serve the check are left sound. They
  // come from no file.
  if (fault == nullptr || model.path.empty()) return write_sound_pte(std::move(model), path);
  if (fault == std::string_view("wrong-fusion")) {
    fuse_wrongly(model);
    return write_sound_pte(std::move(model), path);
  }
  const auto in_graph = kGraphFaults.find(fault);
  if (in_graph != kGraphFaults.end()) in_graph->second(model.methods.back());
  write_sound_pte(std::move(model), path);
  if (fault == std::string_view("names-by-bytes")) return name_by_bytes(path);
  if (in_graph == kGraphFaults.end()) misplace(path, fault);
}

}  // namespace modelwhy::executorch
