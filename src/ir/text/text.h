#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

// A method of a .pte as text, one statement to a line, for tests and for looking at passes:
//
//   input %x: f32<=[8,3]                       // <= marks upper bounds
//   const %w: f32[4,3] = ...                   // or [1,2,3], or one number for every element
//   state %s: f32[8,4]
//   %a = XNNFullyConnected(%x, %w, flags=0)    // a node's type may be left to be inferred
//   %b: f32<=[8,4] = aten::add.out(%a, 2.5, 1) // a kernel's arguments in order, without its
//   results return %b
//
// An argument is a value, a number, true, false, none, a "word", a [list], or a ?[list] of optional
// tensors. A type may go on with `order [0,2,3,1]` or `quantized(SCALE, ZERO_POINT)`; `int` is a
// size. `view` reshapes with no instruction. Large constants are printed as `...`, which is read as
// arbitrary numbers. Branches, other delegates and other quantizations are printed, but not read.
namespace modelwhy {

std::string to_text(const Graph& graph);
// An error names the line.
Graph parse_graph(std::string_view text);

}  // namespace modelwhy
