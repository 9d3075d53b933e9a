#pragma once

#include "rewrite/rewriter.h"

// Calls of kernels, to find a length on each call and cut tensors to it. An app may link only the
// kernels of the old file, so any other needs the user's leave.
namespace modelwhy::passes {

// Whether all of these may be called.
bool may_find_length(const Options& options);

ValueId less_than(Rewriter& r, ValueId a, ValueId b);
ValueId where(Rewriter& r, ValueId condition, ValueId if_true, ValueId if_false);
// The largest of some integers, as a size.
ValueId largest_as_size(Rewriter& r, ValueId integers);
// The first `length` positions of an axis.
ValueId cut_to_length(Rewriter& r, ValueId x, size_t axis, ValueId length);
// A view whose axes in `varying` have that length, and at most what `bounds` says.
ValueId view_at_length(Rewriter& r, ValueId x, const Ints& bounds, VaryingAxes::Mask varying,
                       ValueId length);
// A select or slice kernel again, along `axis` of x.
ValueId sliced_like(Rewriter& r, Op kernel, ValueId x, size_t axis, const Value& result);

}  // namespace modelwhy::passes
