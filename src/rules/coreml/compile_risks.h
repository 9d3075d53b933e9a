#pragma once

#include "rules/coreml/rule.h"

// The two halves of ane-compile-risk.
namespace modelwhy::coreml {

// Strides, windows and tensor sizes of single ops.
void find_risky_ops(const Context& context, Signs& signs);
// The depth and weight of a whole function.
void find_risky_bulk(const Context& context, Signs& signs);

}  // namespace modelwhy::coreml
