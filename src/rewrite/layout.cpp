#include "rewrite/layout.h"

#include <algorithm>

#include "ir/elements.h"
#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

using Runs = Layout::Runs;

Runs joined(const Runs& runs) {
  Runs result;
  for (const auto& run : runs) {
    if (!result.empty() && result.back().stride == run.stride * run.size) {
      result.back() = {result.back().size * run.size, run.stride};
    } else {
      result.push_back(run);
    }
  }
  return result;
}

// Sorts the axes longer than 1 by `key`, and leaves the others in their places.
template <typename Key>
Ints sorted_axes(const Ints& shape, Key key) {
  Ints order = identity_order(shape.size());
  Ints moving = order;
  std::erase_if(moving, [&](int64_t axis) { return shape[axis] == 1; });
  std::ranges::stable_sort(moving, {}, key);
  auto next = moving.begin();
  for (int64_t& axis : order) {
    if (shape[axis] != 1) axis = *next++;
  }
  return order;
}

}  // namespace

Layout::Layout(const Ints& shape) {
  const Ints strides = strides_of(shape);
  axes_.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    axes_.push_back(shape[axis] == 1 ? Runs() : Runs{{shape[axis], strides[axis]}});
  }
}

Ints Layout::shape() const {
  Ints sizes;
  sizes.reserve(axes_.size());
  for (const Runs& axis : axes_) {
    sizes.push_back(1);
    for (const Run& run : axis) sizes.back() *= run.size;
  }
  return sizes;
}

Runs Layout::runs() const {
  Runs all;
  all.reserve(axes_.size());
  for (const Runs& axis : axes_) all.insert(all.end(), axis.begin(), axis.end());
  return joined(all);
}

bool Layout::is_contiguous() const {
  const Runs all = runs();
  return all.empty() || (all.size() == 1 && all[0].stride == 1);
}

std::optional<Layout> Layout::reshaped(const Ints& sizes) const {
  if (element_count(sizes) != element_count(shape()) || element_count(sizes) == 0) return {};
  Runs rest = runs();
  auto next = rest.begin();
  Layout result;
  result.axes_.reserve(sizes.size());
  for (int64_t size : sizes) {
    Runs& axis = result.axes_.emplace_back();
    while (size > 1) {
      const int64_t taken = std::min(size, next->size);
      if (size % taken != 0 || next->size % taken != 0) return {};
      size /= taken;
      next->size /= taken;
      axis.push_back({taken, next->stride * next->size});
      if (next->size == 1) ++next;
    }
  }
  return result;
}

Layout Layout::transposed(const Ints& order) const {
  Layout result;
  for (const int64_t axis : order) result.axes_.push_back(axes_.at(axis));
  return result;
}

std::optional<Layout> Layout::after(const Graph& graph, const Op& op) const {
  const Value& output = graph[op.result()];
  if (is_rearranging(graph, op))
    return op.kind == Kind::Transpose ? transposed(TransposeOp{op}.order())
                                      : reshaped(output.shape);
  if (!op.is(Aten::ExpandCopy) || output.dynamic || output.rank() < axes_.size()) return {};
  Layout result = *this;
  result.axes_.insert(result.axes_.begin(), output.rank() - axes_.size(), {});
  for (size_t axis = 0; axis < output.rank(); ++axis) {
    if (result.axes_[axis].empty() && output.shape[axis] > 1)
      result.axes_[axis] = {{output.shape[axis], 0}};
  }
  return result;
}

Layout Layout::without_repeats() const {
  Layout result = *this;
  for (Runs& axis : result.axes_)
    std::erase_if(axis, [](const Run& run) { return run.stride == 0; });
  return result;
}

std::optional<Ints> Layout::as_transpose_of(const Ints& shape) const {
  const Runs all = runs();
  const Ints strides = strides_of(shape);
  const Ints order = sorted_axes(shape, [&](int64_t axis) {
    return std::ranges::find_if(all,
                                [&](const Run& run) {
                                  return run.stride <= strides[axis] &&
                                         strides[axis] < run.stride * run.size;
                                }) -
           all.begin();
  });
  return Layout(shape).transposed(order).runs() == all ? std::optional(order) : std::nullopt;
}

std::optional<Ints> Layout::order_to_base() const {
  const Ints order = sorted_axes(shape(), [&](int64_t axis) { return -axes_[axis][0].stride; });
  return transposed(order).is_contiguous() ? std::optional(order) : std::nullopt;
}

ValueId Layout::build(Rewriter& r, ValueId base) const {
  if (is_contiguous()) return reshape(r, base, shape());
  if (const auto order = as_transpose_of(r[base].shape))
    return reshape(r, transpose(r, base, *order), shape());
  const Runs all = runs();
  Ints sizes;
  for (const Run& run : all) {
    require(run.stride != 0, "it repeats elements in a way that no transpose does");
    sizes.push_back(run.size);
  }
  const Ints to_base = sorted_axes(sizes, [&](int64_t run) { return -all[run].stride; });
  return reshape(r, transpose(r, reshape(r, base, permuted(sizes, to_base)), inverse_of(to_base)),
                 shape());
}

bool is_rearranging(const Graph& graph, const Op& op) {
  const bool is_node = op.is_xnnpack() && (op.kind == Kind::Reshape || op.kind == Kind::Transpose);
  if (!is_node && (op.kind != Kind::View || !op.attrs.empty())) return false;
  const Value& input = graph[op.operand()];
  const Value& output = graph[op.result()];
  return input.dtype == output.dtype && input.same_quantization(output) &&
         input.elements() == output.elements() && input.elements() > 0;
}

Chain Chain::behind(const Graph& graph, const Dataflow& flow, ValueId value, bool any_move) {
  // Each op of a chain looks back along it, so a longer one is merged in several sweeps.
  constexpr size_t kLongest = 32;
  Chain chain{value};
  while (const Op* op = chain.ops.size() < kLongest ? flow.defining_op(chain.base) : nullptr) {
    const bool is_other_move = any_move && (op->is(Aten::ExpandCopy, Aten::EtView)) &&
                               graph[op->operand()].dim_order.empty() &&
                               graph[op->result()].dim_order.empty();
    if (!is_other_move && !is_rearranging(graph, *op)) break;
    chain.ops.insert(chain.ops.begin(), op);
    chain.base = op->operand();
  }
  return chain;
}

std::optional<Layout> Chain::layout(const Graph& graph) const {
  std::optional result = Layout(graph[base].shape);
  for (const Op* op : ops) {
    if (result) result = result->after(graph, *op);
  }
  return result;
}

bool Chain::is_private(const Dataflow& flow) const {
  return is_private_within(flow) && flow.has_one_use(ops.empty() ? base : ops.back()->result());
}

bool Chain::is_private_within(const Dataflow& flow) const {
  return std::ranges::all_of(ops, [&](const Op* op) { return flow.has_one_use(op->operand()); });
}

ValueId Chain::replay(Rewriter& r, ValueId other_base) const {
  for (const Op* op : ops) {
    Op copy = *op;
    copy.inputs.front() = other_base;
    Value result = r[op->result()];
    result.dtype = r[other_base].dtype;
    result.quantization = r[other_base].quantization;
    other_base = r.emit(std::move(copy), result);
  }
  return other_base;
}

}  // namespace modelwhy::passes
