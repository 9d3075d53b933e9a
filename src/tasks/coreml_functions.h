#pragma once

#include <vector>

#include "tasks/subject.h"

// What the functions of one Core ML model have in common.
namespace modelwhy {

// The main function comes first, and has all the records. Each goes to the functions that it is of.
// With no model and `wants_all`, every function of the first record gets a subject.
void share_among_functions(std::vector<Subject>& functions, bool wants_all);

}  // namespace modelwhy
