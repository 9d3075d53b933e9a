#pragma once

#include <optional>
#include <vector>

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// Where the elements of a tensor lie in the memory of another, its base, after any reshapes,
// transposes and expands. It is a strided view whose axes may each be made of several runs.
class Layout {
 public:
  struct Run {
    int64_t size = 1;
    int64_t stride = 0;                            // 0 repeats
    auto operator<=>(const Run&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };
  using Runs = std::vector<Run>;  // outermost first, and none of size 1

  explicit Layout(const Ints& shape);

  // These give nothing if an axis would have to end in the middle of a run.
  std::optional<Layout> after(const Graph& graph, const Op& op) const;
  std::optional<Layout> reshaped(const Ints& shape) const;
  Layout transposed(const Ints& order) const;

  const std::vector<Runs>& axes() const { return axes_; }
  Ints shape() const;
  // All runs, with neighbours joined where they can be. Equal runs mean equal bytes.
  Runs runs() const;
  bool is_contiguous() const;
  // The transpose of `shape`, the base's, that gives these bytes, if one does.
  std::optional<Ints> as_transpose_of(const Ints& shape) const;
  // The transpose of this layout that gives the base's bytes, if one does.
  std::optional<Ints> order_to_base() const;

  // Makes the tensor from `base` with at most one transpose. No run may repeat.
  ValueId build(Rewriter& r, ValueId base) const;

  Layout without_repeats() const;

 private:
  Layout() = default;
  std::vector<Runs> axes_;
};

// Whether Layout::after can follow the op, expands aside.
bool is_rearranging(const Graph& graph, const Op& op);

// A tensor, traced back through the ops that only rearrange it.
struct Chain {
  ValueId base = kNoValue;
  std::vector<const Op*> ops;  // from the base on

  // Through reshapes and XNNPACK's transposes; if `any_move`, also through expands and views of
  // symbolic size.
  static Chain behind(const Graph& graph, const Dataflow& flow, ValueId value,
                      bool any_move = false);

  std::optional<Layout> layout(const Graph& graph) const;
  // Whether nothing but the chain reads the base or anything on the way.
  bool is_private(const Dataflow& flow) const;
  // The same, whoever reads its last result.
  bool is_private_within(const Dataflow& flow) const;
  // The same ops, applied to another base of the same shape.
  ValueId replay(Rewriter& r, ValueId other_base) const;
};

}  // namespace modelwhy::passes
