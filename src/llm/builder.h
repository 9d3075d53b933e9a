#pragma once

#include <map>
#include <set>
#include <variant>

#include "ir/ops/kernel_views.h"
#include "rewrite/options.h"
#include "rewrite/require.h"

namespace modelwhy::llm {

// Makes a method's ops anew, in order. Unlike a Rewriter it may give values other shapes than they
// had. What cannot be built throws passes::Declined.
class Builder {
 public:
  Builder(Graph& graph, const passes::Options& options) : graph_(graph), options_(options) {}

  const Value& operator[](ValueId value) const { return graph_[value]; }
  Graph& graph() { return graph_; }
  // Puts the new ops in place of the old, and drops those that nothing needs.
  void finish();

  void keep(Op op);
  // A copy of `op` with new results, of these types. Returns the first.
  ValueId emit(Op op, const std::vector<Value>& results);
  // Makes the last op write into `result`, in place of `made`.
  void give_to(ValueId made, ValueId result);

  ValueId constant(DType dtype, const Ints& shape, const std::vector<double>& elements);
  ValueId scalar(double number) { return constant(DType::F32, {}, {number}); }
  // 0, 1, 2 and so on, times `step`.
  ValueId ramp(DType dtype, const Ints& shape, int64_t step = 1);

  ValueId node(Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs = {});
  ValueId clamp(ValueId x, double low, double high);
  ValueId transpose(ValueId x, const Ints& order);
  // If x is dynamic, it is `varying` of the new axes that does.
  ValueId reshape(ValueId x, const Ints& shape, size_t varying = 0);

  bool may_call(const std::string& kernel) const;
  // Its arguments are operands, or literals.
  using Argument = std::variant<ValueId, Attr>;
  ValueId kernel(const std::string& name, const std::vector<Argument>& arguments,
                 const Value& result);
  // Of whole numbers, by a prim op such as "add".
  ValueId arithmetic(const std::string& name, ValueId a, const Argument& b);
  ValueId number_in(ValueId tensor);
  ValueId size_of(ValueId tensor, size_t axis);

  // These choose among the kernels that may be called.

  // 0, 1, 2 and so on, as many as `count`, which is at most `most`.
  ValueId counted(ValueId count, int64_t most);
  // The first `count` rows of each matrix in [matrices, rows, columns].
  ValueId first_rows(ValueId matrices, ValueId count);
  // Along the first axis.
  ValueId last_row(ValueId x);
  // Integers under `limit`, as floats in a column.
  ValueId as_floats(ValueId integers, int64_t limit);

 private:
  Graph& graph_;
  const passes::Options& options_;
  std::vector<Op> ops_;
  std::set<ValueId> made_by_nodes_;
  std::map<std::tuple<ValueId, int64_t, int64_t>, ValueId> row_numbers_;
  OpId origin_ = 0;
};

inline Attr literal(int64_t number) { return Attr::of_int("", number); }

}  // namespace modelwhy::llm
