#pragma once

#include <string>

#include "report/description.h"

namespace modelwhy {

// A report in GitHub's Markdown.
std::string markdown_report(const Description& description, const std::string& command);

}  // namespace modelwhy
