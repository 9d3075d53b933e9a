#include "verify/states.h"

#include <algorithm>
#include <set>

#include "device/taps.h"
#include "ir/dataflow.h"

namespace modelwhy {

std::optional<Graph> with_states_exposed(Graph method) {
  const Dataflow flow(method);
  std::set<ValueId> written;
  std::set<ValueId> hidden;  // a loop's result, and what ops that cannot run here work on
  for (const Op& op : method.ops) {
    for (const ValueId root : flow.mutated_by(op))
      (op.pure && op.type != "et_copy_index" ? written : hidden).insert(root);
  }
  std::vector<ValueId> states;
  for (ValueId id = 0; id < std::ssize(method.values); ++id) {
    const Value& value = method[id];
    if (value.storage == Storage::State && value.is_tensor() && value.memory.planned &&
        !hidden.contains(id) && (written.contains(id) || value.memory.arena != 0))
      states.push_back(id);
  }
  if (states.empty()) return {};
  std::ranges::sort(states, {}, [&](ValueId id) {
    return std::pair(method[id].memory.arena, method[id].memory.offset);
  });
  for (const ValueId id : states) {
    Value& value = method[id];

    if (value.memory.arena == 0) continue;
    value = {.dtype = value.dtype,
             .shape = value.shape,
             .dim_order = value.dim_order,
             .quantization = value.quantization,
             .storage = Storage::Input};
    method.inputs.push_back(id);
  }
  return with_taps(std::move(method), states);
}

}  // namespace modelwhy
