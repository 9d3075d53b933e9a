#pragma once

#include <string_view>
#include <vector>

#include "formats/coreml/read/mil.h"

namespace modelwhy::coreml::mil {

bool is_text(std::string_view text);

// Fails with the line and column of the first mistake.
std::vector<Function> parse_text(std::string_view text, bool with_weights = false);

std::vector<std::string> names_of(const std::vector<Function>& functions);

}  // namespace modelwhy::coreml::mil
