#pragma once

#include "ir/dataflow.h"
#include "llm/builder.h"

namespace modelwhy::llm {

// Does the ops of a one-token method for many tokens at once. The wide form of a value has the
// tokens along its first axis, and after that the value's own elements, in any shape.
class Widener {
 public:
  // `old` is the method as it was. The builder's graph is a copy of it.
  Widener(Builder& builder, const Graph& old, int64_t tokens, bool is_dynamic);

  // Whether the value has a form for each token.
  bool has(ValueId value) const { return wides_.contains(value) || rows_.contains(value); }
  void set(ValueId value, ValueId wide) { wides_[value] = wide; }
  // With this shape for each token.
  ValueId wide(ValueId value, const Ints& shape);

  // For a fixed number of tokens, a value may also be made one token after the other.
  void add_row(ValueId value, ValueId row) { rows_[value].push_back(row); }
  ValueId row(ValueId value, int64_t token);
  // Of the last token. A value that has no form for each is itself.
  ValueId last(ValueId value);

  void widen(const Op& op);
  void add_for_last(Op op);

 private:
  Ints with_tokens(Ints shape) const;
  ValueId wide(ValueId value);
  ValueId emit(Op op, const Op& old, const Ints& shape);
  ValueId elementwise(const Op& op);
  ValueId transposed(const Op& op);
  ValueId whole(const Op& op);
  ValueId looked_up(const Op& op);

  Builder& b_;
  const Graph& old_;
  const Dataflow flow_;
  int64_t tokens_;
  bool is_dynamic_;
  std::map<ValueId, ValueId> wides_;
  std::map<std::pair<ValueId, Ints>, ValueId> reshaped_;
  std::map<ValueId, std::vector<ValueId>> rows_;
  std::map<ValueId, ValueId> lasts_;
};

// By op, whether one of `wanted` is computed from its results.
std::vector<bool> ops_behind(const Graph& graph, const Dataflow& flow, std::vector<ValueId> wanted);

}  // namespace modelwhy::llm
