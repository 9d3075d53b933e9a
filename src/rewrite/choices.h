#pragma once

#include <optional>

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// Offers forms for the nodes of `region`, which are in order and end with the current op. Returns
// the index of the one that the plan names. `what` is for people: "attention".
std::optional<size_t> choose(Rewriter& r, const std::vector<const Op*>& region,
                             std::string_view what, std::vector<Form> forms);

// "convolution 3x3", for `what`.
std::string describe_convolution(const Op& node);

}  // namespace modelwhy::passes
