#pragma once

#include <string>

#include "report/digest.h"

namespace modelwhy {

// The short form of a report, in GitHub's Markdown.
std::string markdown_report(const Digest& digest);

}  // namespace modelwhy
