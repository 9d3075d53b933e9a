#include "rewrite/parts.h"

#include <algorithm>
#include <bit>

#include "rewrite/build.h"
#include "rewrite/facts/match.h"
#include "rewrite/filters.h"
#include "rewrite/kernels.h"

namespace modelwhy::passes {
namespace {

using AxisMask = VaryingAxes::Mask;

AxisMask varying_in(const Rewriter& r, ValueId old, const Box& box) {
  AxisMask mask = 0;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (box[axis].is_unpadded || (!r.is_fixed(old, axis) && box[axis].size == r[old].shape[axis]))
      mask |= 1U << axis;
  }
  return mask;
}

Value type_of_part(const Rewriter& r, ValueId old, const Box& box) {
  return {.dtype = r[old].dtype,
          .shape = shape_of(box),
          .dynamic = varying_in(r, old, box) != 0,
          .quantization = r[old].quantization};
}

// With 0 for those that vary, as XNNPACK's slices and reshapes take them.
Ints stated_sizes(Ints sizes, AxisMask varying) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if ((varying >> axis & 1) != 0) sizes[axis] = 0;
  }
  return sizes;
}

ValueId slice_node(Rewriter& r, ValueId x, const Ints& offsets, const Value& type,
                   AxisMask varying) {
  require(is_movable_by_node(r[x]), kNotFloat);
  require(type.rank() <= executorch::kMaxXnnRank, kTooManyAxes);
  return r.emit(executorch::xnn_op(Xnn::StaticSlice, {x},
                                   {Attr::of_ints("offsets", offsets),
                                    Attr::of_ints("sizes", stated_sizes(type.shape, varying))}),
                type);
}

// The padding that is left when only `read` of the input is there.
void move_windows(Op& node, const Box& made, const Box& read) {
  for (const size_t axis : {1, 2}) {
    Window w = ConvolutionOp{node}.window(axis);
    const int64_t span = (made[axis].size - 1) * w.stride + (w.taps - 1) * w.dilation + 1;
    if (made[axis].start < 0) continue;
    w.before += read[axis].start - made[axis].start * w.stride;
    const int64_t after = std::max<int64_t>(span - w.before - read[axis].size, 0);
    if ((read[axis].size + w.before + w.after - (span - (made[axis].size - 1) * w.stride)) /
                w.stride +
            1 !=
        made[axis].size)
      w.after = after;
    set_window(node, axis, w);
  }
}

}  // namespace

PartBuilder::Key PartBuilder::key_of(ValueId value, const Box& box) {
  Key key{value, {}};
  for (const Range& range : box)
    key.second.emplace_back(range.start, range.size, range.is_unpadded);
  return key;
}

ValueId PartBuilder::known(const Key& key) const {
  return drafts_.contains(key) ? drafts_.at(key) : built_.contains(key) ? built_.at(key) : kNoValue;
}

void PartBuilder::replace(Rewriter& r, const Op& op, ValueId value) {
  r.replace(value);
  for (auto& [key, made] : drafts_) built_[key] = made == value ? op.result() : made;
}

// In their order, and without recursion, since they may be the whole model.
void PartBuilder::build_narrowed_ops(Rewriter& r, ValueId value) {
  std::set<OpId> missing;
  for (std::vector open = {value}; !open.empty();) {
    const ValueId next = open.back();
    open.pop_back();
    const OpId id = r.flow().producer(next);
    const Demand::Work* work = demand_.narrowed(id);
    if (work != nullptr && known(key_of(next, work->made)) == kNoValue && missing.insert(id).second)
      std::ranges::copy(r.graph().ops[id].inputs, std::back_inserter(open));
  }
  for (const OpId id : missing) {
    const Op& op = r.graph().ops[id];
    const Demand::Work& work = *demand_.narrowed(id);
    const ValueId made = result_of(r, op, work);
    drafts_[key_of(op.result(), work.made)] = made;
  }
}

ValueId PartBuilder::part(Rewriter& r, ValueId value, const Box& box) {
  build_narrowed_ops(r, value);
  const Key key = key_of(value, box);
  if (known(key) != kNoValue) return known(key);
  const Demand::Work* work = demand_.narrowed(r.flow().producer(value));
  const Box has = work != nullptr ? work->made : whole_of(r[value]);
  const ValueId source = work != nullptr ? known(key_of(value, has)) : value;
  if (has == box) return source;
  const Op* quantize =
      executorch::cannot_leave_delegate(r[value]) ? r.flow().defining_op(value) : nullptr;
  const ValueId made =
      quantize != nullptr ? result_of(r, *quantize, {box, {box}}) : cut(r, value, source, has, box);
  return drafts_[key] = made;
}

// `x` is the part `has` of `old`. Fixed ranges come first, as they make the tensor smaller.
ValueId PartBuilder::cut(Rewriter& r, ValueId old, ValueId x, Box has, const Box& wanted) const {
  Ints offsets(has.size());
  const Box before = has;
  for (size_t axis = 0; axis < has.size(); ++axis) {
    if (wanted[axis].is_unpadded || wanted[axis].start < 0) continue;
    offsets[axis] = wanted[axis].start - has[axis].start;
    has[axis] = wanted[axis];
  }
  if (has != before) {
    x = r[x].is_constant()
            ? crop(r, x, offsets, shape_of(has))
            : slice_node(r, x, offsets, type_of_part(r, old, has), varying_in(r, old, has));
  }
  for (size_t axis = 0; axis < has.size(); ++axis) {
    if (has[axis] == wanted[axis]) continue;
    has[axis] = wanted[axis];
    if (wanted[axis].is_unpadded) {
      x = cut_to_length(r, x, axis, length);
      continue;
    }
    const Value type = type_of_part(r, old, has);
    Value taken = type;
    if (last_taker->is(Aten::SelectCopy))
      taken.shape.erase(taken.shape.begin() + static_cast<ptrdiff_t>(axis));
    x = reshaped(r, sliced_like(r, *last_taker, x, axis, taken), type, varying_in(r, old, has));
  }
  return x;
}

ValueId PartBuilder::reshaped(Rewriter& r, ValueId x, const Value& type, AxisMask varying) const {
  if (!r[x].dynamic) return reshape(r, x, type.shape);
  if (r[x].shape == type.shape) return x;
  if (std::popcount(varying) <= 1 && is_movable_by_node(r[x]) &&
      type.rank() <= executorch::kMaxXnnRank) {
    return r.emit(
        executorch::xnn_op(Xnn::StaticReshape, {x},
                           {Attr::of_ints("new_shape", stated_sizes(type.shape, varying))}),
        type);
  }
  require(length != kNoValue, kSizeVaries);
  return view_at_length(r, x, type.shape, varying, length);
}

ValueId PartBuilder::result_of(Rewriter& r, const Op& op, const Demand::Work& work) {
  Op copy = op;
  for (size_t slot = 0; slot < op.inputs.size(); ++slot)
    copy.inputs[slot] = part(r, op.inputs[slot], work.read[slot]);
  const Value type = type_of_part(r, op.result(), work.made);
  if (is_reshaping(op) || op.kind == Kind::Slice)
    return reshaped(r, copy.operand(), type, varying_in(r, op.result(), work.made));
  if (op.is(Xnn::StaticTranspose) && !type.dynamic && !r[copy.operand()].dynamic)
    return transpose(r, copy.operand(), TransposeOp{op}.order());
  if (op.is(Xnn::Conv2d, Xnn::DepthwiseConv2d)) move_windows(copy, work.made, work.read[0]);
  std::vector results = {type};
  for (size_t slot = 1; slot < op.outputs.size(); ++slot) {  // a norm's statistics
    results.push_back(r[op.outputs[slot]]);
    results.back().dynamic = type.dynamic;
    for (size_t axis = 0; axis < type.rank(); ++axis)
      results.back().shape[axis] = std::min(results.back().shape[axis], type.shape[axis]);
  }
  return r.emit(std::move(copy), results);
}

ValueId PartBuilder::padded_part(Rewriter& r, ValueId value, const Box& box) {
  const ValueId x = part(r, value, box);
  Ints zeros(box.size());
  for (size_t axis = 0; axis < box.size(); ++axis)
    zeros[axis] = box[axis].is_unpadded ? box[axis].size : 0;
  const Ints none(box.size());
  return slice_node(r, pad(r, x, none, zeros), none, r[value], 0);
}

}  // namespace modelwhy::passes
