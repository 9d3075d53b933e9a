#pragma once

#include "rewrite/rewriter.h"

// A gather along one axis with known positions, as slices and joins.
namespace modelwhy::passes {

constexpr std::string_view kTooManyPieces = "it would take more than 16 slices";
// Each piece of a join is a node, so past this many a kernel is no slower.
constexpr size_t kMostPieces = 16;

// A long axis is reversed by some tens of nodes, which are repaid in a tensor of this size.
constexpr int64_t kLeastElementsReversed = 2048;

ValueId reversed(Rewriter& r, ValueId x, size_t axis);
// The elements at `positions`, as a join of their runs, which may go backwards.
ValueId picked(Rewriter& r, ValueId x, size_t axis, const Ints& positions);
// The same, where equal parts of a fixed axis that give the same positions share their slices.
ValueId picked_by_period(Rewriter& r, ValueId x, size_t axis, const Ints& positions);

}  // namespace modelwhy::passes
