#pragma once

#include <map>
#include <set>
#include <vector>

#include "formats/executorch/allowance.h"
#include "formats/executorch/container.h"
#include "ir/graph.h"
#include "ir/ops/kernels.h"

namespace executorch_flatbuffer {
struct EValue;
struct ExecutionPlan;
struct Tensor;
}  // namespace executorch_flatbuffer

namespace modelwhy::executorch {

// Recovers data flow from a method's table of values, as its instructions are read in order.
//
// An index does not tell the whole story. A static view is a second entry at the same address,
// with no instruction. A mutable buffer is an entry that is read before anything writes it.
class ValueTable {
 public:
  ValueTable(const Container& container, const NamedData& external, const fb::ExecutionPlan& plan,
             Graph& graph, Allowance& allowance);

  ValueId define_input(int index);
  // The value now at `index`. May add a view or a state to the graph.
  ValueId read(int index);
  // A new value at `index`, written by `op`, whose inputs are complete.
  ValueId write(int index, const Op& op);
  // A new value at `index` that is written into `target`.
  ValueId overwrite(int index, ValueId target);

  // A literal or list, with the values in it added to the inputs of `op`.
  Attr argument(int index, Op& op);

  // The tensors of a list, or else the index itself.
  std::vector<int> flatten(int index) const;
  bool is_list(int index) const;
  // Whether `index` has neither contents of its own nor an earlier write.
  bool is_unwritten(int index) const;
  // Whether a read of it would be a view of the last value at its address.
  bool could_be_view(int index) const;
  Value type_of(int index) const;

 private:
  using Address = std::pair<uint32_t, int64_t>;  // arena, offset

  const fb::EValue& entry(int index) const;
  const fb::Tensor* tensor(int index) const { return as_tensor(entry(index)); }
  static const fb::Tensor* as_tensor(const fb::EValue& entry);
  std::optional<Address> address(int index) const;
  ValueId occupant(int index) const;
  // The results that fill its memory end to end, if any do.
  std::vector<ValueId> parts_of(int index) const;
  ValueId add(Value value);
  ValueId bind(int index, Value value);
  ValueId read_tensor(int index);
  ValueId add_state(int index, Value value);
  void find_assigned();

  const Container& container_;
  const NamedData& external_;
  const fb::ExecutionPlan& plan_;
  Graph& graph_;
  Allowance& allowance_;
  std::vector<ValueId> current_;
  std::set<int> assigned_;                // indices that some instruction writes
  std::map<Address, ValueId> occupants_;  // the last value written at each address
  std::set<ValueId> in_state_;            // states, and what views or overwrites them
};

}  // namespace modelwhy::executorch
