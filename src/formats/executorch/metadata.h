#pragma once

#include <optional>

#include "ir/graph.h"

// A .pte states a fact by a method that takes nothing and returns a constant.
namespace modelwhy::executorch {

// Nothing unless the method is there, and gives one whole number or truth value.
std::optional<int64_t> stated_number(const Model& model, const std::string& method);
// Adds the method if it is not there.
void state(Model& model, const std::string& method, const Attr& literal);
bool was_restated(const Graph& method);

}  // namespace modelwhy::executorch
