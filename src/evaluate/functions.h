#pragma once

#include <string_view>
#include <vector>

#include "ir/op.h"

// What each elementwise function means, in double precision, for both formats.
namespace modelwhy::reference {

// One of a single operand takes its parameter, such as a slope, as the second, or ignores that.
using Function = double (*)(double, double);

// These give null for what they do not have.
Function function_of(Xnn node);
Function function_of(const Op& op);
Function function_of_mil(std::string_view type);

std::vector<std::string_view> mil_types();

}  // namespace modelwhy::reference
