#include "formats/executorch/metadata.h"

#include <algorithm>

namespace modelwhy::executorch {
namespace {

constexpr const char* kRestated = "restated";

}  // namespace

std::optional<int64_t> stated_number(const Model& model, const std::string& method) {
  const auto found = std::ranges::find(model.methods, method, &Graph::name);
  if (found == model.methods.end() || found->outputs.size() != 1) return {};
  const Value& result = (*found)[found->outputs[0]];
  if (!result.is_constant() || !result.literal || result.dtype == DType::F64) return {};
  return result.literal->integer;
}

void state(Model& model, const std::string& method, const Attr& literal) {
  Graph graph{.name = method, .arena_bytes = {0}, .metadata = {{kRestated, ""}}};
  graph.outputs = {graph.add({.dtype = literal.type == Attr::Type::Bool ? DType::Bool : DType::I64,
                              .literal = literal,
                              .storage = Storage::Constant})};
  const auto found = std::ranges::find(model.methods, method, &Graph::name);
  if (found == model.methods.end()) return model.methods.push_back(std::move(graph));
  graph.metadata.merge(found->metadata);
  *found = std::move(graph);
}

bool was_restated(const Graph& method) { return method.metadata.contains(kRestated); }

}  // namespace modelwhy::executorch
