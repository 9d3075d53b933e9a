#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "formats/coreml/node.h"
#include "formats/coreml/write/function.h"
#include "passes/coreml/region_verifier.h"

namespace modelwhy::coreml {

// Offers each op of a function to a rewrite, and takes only what the evaluator confirms.
class Editor {
 public:
  using Rewrite = std::function<void(Editor&, const Node&)>;
  using Arguments = std::vector<std::pair<std::string, std::vector<ValueId>>>;

  // Returns how many ops were replaced. Ops that only those used go with them.
  static size_t sweep(Function& function, RegionVerifier& checks, const Rewrite& rewrite);

  Graph& graph() { return function_.graph; }
  int ios_version() const { return function_.ios_version; }
  std::optional<Node> source(ValueId value) const;
  // What has replaced the value in this sweep, or else itself.
  ValueId current(ValueId value) const {
    return replacements_.contains(value) ? replacements_.at(value) : value;
  }

  ValueId constant(Value value);
  ValueId numbers(DType dtype, const Ints& numbers);
  ValueId number(DType dtype, int64_t number);
  // A new op, whose output has the type and the free axes of the op on offer.
  ValueId emit(std::string type, const Arguments& arguments);
  // The same, with a fixed shape.
  ValueId emit(std::string type, const Arguments& arguments, DType dtype);
  // An op as it is, but for its output.
  ValueId emit(Op op, Value output);

  // Puts `value` in the place of the op on offer, if the two agree on random inputs, and throws
  // Mismatch if they do not. The check shortens all axes but the last `whole_axes` of each input,
  // so those must be the only ones that the ops tell apart.
  void replace_with(ValueId value, size_t whole_axes = SIZE_MAX) {
    replace_all({value}, whole_axes);
  }
  // With a value for each of its outputs.
  void replace_all(const std::vector<ValueId>& values, size_t whole_axes = SIZE_MAX);

 private:
  Editor(Function& function, RegionVerifier& checks);
  ValueId offered() const { return ops_[offered_].outputs[0]; }
  void append(Op op);
  bool may_stand_in(ValueId replaced, ValueId value) const;
  void collect(ValueId value, std::set<ValueId>& seen, std::vector<const Op*>& ops) const;
  void check(const std::vector<ValueId>& values, size_t whole_axes);

  Function& function_;
  RegionVerifier& checks_;
  std::deque<Op> ops_;  // so far; those after the one on offer are new
  size_t offered_ = 0;
  ValueId first_emitted_ = 0;
  bool is_replaced_ = false;
  std::map<ValueId, size_t> producers_;
  std::map<ValueId, ValueId> replacements_;
  std::set<ValueId> named_outside_;  // by the caller or an inner block, so their names must stay
  std::set<ValueId> written_to_state_;
};

// The values of a graph that nothing reads.
std::set<ValueId> unused_values(const Graph& graph);
// Removes the ops whose results are not needed, but for those that give one of `spared`.
std::vector<Op> remove_unused(Graph& graph, const std::set<ValueId>& spared = {});

}  // namespace modelwhy::coreml
