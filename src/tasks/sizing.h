#pragma once

#include "tasks/subject.h"

// Puts a subject at the user's size. Its options must be those of its own method.
namespace modelwhy {

// Sets the graph, the size, and the program if the method calls Core ML.
void size_method(const Graph& method, Subject& subject);
// Sets the size from the program.
void size_function(Subject& subject);
// Reads it anew at a usual length, if its default is one that nobody runs it at.
void assume_real_lengths(Subject& subject);

// The largest shape that the input takes, where it has a bound.
Ints largest_shape(const coreml::Input& input);

}  // namespace modelwhy
