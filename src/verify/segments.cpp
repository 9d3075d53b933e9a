#include "verify/segments.h"

#include <algorithm>
#include <set>

#include "device/taps.h"
#include "ir/dataflow.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"

namespace modelwhy {
namespace {

bool is_foreign(const Graph& method, const Op& op) {
  return !op.pure && op.backend != executorch::kXnnpackBackend &&
         !executorch::has_stand_in(method, op);
}

}  // namespace

std::vector<std::string> foreign_ops(const Graph& method) {
  std::set<std::string> names;
  for (const Op& op : method.ops) {
    if (is_foreign(method, op)) names.insert(op.name);
  }
  return {names.begin(), names.end()};
}

bool draws_random_numbers(const Graph& method) {
  return std::ranges::any_of(
      method.ops, [](const Op& op) { return !op.pure && op.name.starts_with("aten::"); });
}

Graph segments_of(Graph method) {
  const Dataflow flow(method);
  std::vector<ValueId> taps;
  for (const Op& op : method.ops) {
    if (!is_foreign(method, op)) continue;
    for (const ValueId input : op.inputs) {
      // A cache that only these ops write stays as it starts, and there is nothing to compare.
      if (!method[input].is_tensor() || method[flow.root(input)].storage != Storage::State)
        taps.push_back(input);
    }
    for (const ValueId output : op.outputs) {
      if (flow.is_unused(output)) continue;
      method[output].storage = Storage::Input;
      method[output].memory.overwrites = kNoValue;
      method[output].memory.planned = true;
      method.inputs.push_back(output);
    }
  }
  std::erase_if(method.ops, [&](const Op& op) { return is_foreign(method, op); });
  return with_taps(std::move(method), taps);
}

}  // namespace modelwhy
