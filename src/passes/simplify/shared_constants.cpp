// Marks the constants that another method has too, or that a lookup and a layer both have, so that
// passes keep them alike and the file stores them once.

#include <map>
#include <set>

#include "passes/pass.h"

namespace modelwhy::passes {

namespace {

void mark_shared_constants(Model& model) {
  constexpr int64_t kLeastBytes = 4096;
  std::map<std::string_view, std::set<std::pair<const Graph*, bool>>>
      holders;  // and if it is a table
  const auto is_stored = [](const Value& value) {
    return value.is_constant() && std::ssize(value.data.text()) > kLeastBytes;
  };
  for (const Graph& graph : model.methods) {
    std::set<const Value*> tables;
    for (const Op& op : graph.ops) {
      if (op.is(Aten::Embedding)) tables.insert(&graph[op.operand()]);
    }
    for (const Value& value : graph.values) {
      if (is_stored(value)) holders[value.data.text()].emplace(&graph, tables.contains(&value));
    }
  }
  for (Graph& graph : model.methods) {
    for (Value& value : graph.values)
      value.marks.is_shared = is_stored(value) && holders.at(value.data.text()).size() > 1;
  }
}

}  // namespace

const Pass kSharedConstants = {.info = {.name = "shared-constants",
                                        .description = "constants found in several methods",
                                        .phase = Phase::Simplify,
                                        .exactness = Exactness::Exact},
                               .body = mark_shared_constants,
                               .is_required = true};

}  // namespace modelwhy::passes
