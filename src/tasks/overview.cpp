#include "tasks/overview.h"

#include <algorithm>
#include <set>

#include "backends/backends.h"
#include "backends/vulkan/nodes.h"

namespace modelwhy {

Overview overview_of(const Model& model, const Graph& method) {
  Overview overview{.path = model.path,
                    .format = model.format,
                    .file_bytes = model.file_bytes,
                    .method = method.name,
                    .signature = model.method(method.name).signature(),
                    .remarks = model.remarks};
  for (const Graph& graph : model.methods) overview.methods.push_back(graph.name);
  std::set<std::string> delegates;
  for (const Op& op : method.ops) {
    if (op.is_xnnpack()) delegates.insert("XNNPACK");
    if (op.kind == Kind::Delegate) delegates.insert(op.backend);
    if (vulkan::is_in_call(op)) delegates.emplace(vulkan::kDevice);
  }
  std::ranges::move(backend_remarks(method), std::back_inserter(overview.remarks));
  overview.delegates.assign(delegates.begin(), delegates.end());
  return overview;
}

}  // namespace modelwhy
