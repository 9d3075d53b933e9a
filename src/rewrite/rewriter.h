#pragma once

#include <functional>
#include <map>

#include "ir/dataflow.h"
#include "rewrite/facts/numerics.h"
#include "rewrite/facts/varying_axes.h"
#include "rewrite/ledger.h"
#include "rewrite/options.h"
#include "rewrite/require.h"

namespace modelwhy::passes {

// One sweep over a graph. A pattern is shown each op in turn; it may emit ops and then replace the
// op's outputs. Patterns match the graph as it was before the sweep. That is sound because every
// old value keeps its id and meaning until the sweep ends.
class Rewriter {
 public:
  using Pattern = std::function<void(Rewriter&, const Op&)>;

  Rewriter(Graph& graph, const Options& options, Ledger& ledger);

  // Returns how many ops were replaced. Ops with effects are not shown to the pattern. The rewriter
  // can sweep again only if that was none.
  size_t sweep(const Pattern& pattern);

  const Graph& graph() const { return graph_; }
  const Dataflow& flow() const { return flow_; }
  const Numerics& numerics() const { return numerics_; }
  const Options& options() const { return options_; }
  Ledger& ledger() { return ledger_; }
  const Value& operator[](ValueId value) const { return graph_[value]; }
  const VaryingAxes& varying_axes() const { return varying_; }
  VaryingAxes::Mask varying(ValueId value) const { return varying_.of(value); }
  bool is_fixed(ValueId value, size_t axis) const { return (varying(value) >> axis & 1) == 0; }

  ValueId add_constant(Value value);
  // Appends an op with one output, of the type of `result`.
  ValueId emit(Op op, const Value& result) { return emit(std::move(op), {&result, 1}); }
  // The same with any number. It returns the first.
  ValueId emit(Op op, std::span<const Value> results);

  // Makes `value` the current op's output `slot`. Outputs that are used must all be replaced.
  void replace(ValueId value, size_t slot = 0);

 private:
  bool has_replaced(const Pattern& pattern, const Op& op);
  bool try_pattern(const Pattern& pattern, const Op& op);
  void pass_on_weight_marks(const Op& op);
  ValueId root(ValueId value) const;
  void require_may_share(ValueId old, ValueId value) const;

  Graph& graph_;
  const Options& options_;
  Ledger& ledger_;
  const Dataflow flow_;
  const Numerics numerics_;
  VaryingAxes varying_;
  std::vector<Op> ops_;
  std::map<ValueId, ValueId> view_roots_;  // of the views that this sweep made

  const Op* current_ = nullptr;
  ValueId first_new_value_ = 0;  // of the current rewrite
  std::map<size_t, ValueId> replacements_;
};

}  // namespace modelwhy::passes
