#pragma once

#include "report/digest.h"
#include "report/page.h"
#include "tasks/compare.h"

namespace modelwhy {

void write_comparison(Page& page, const FileComparison& files);
std::string comparison_json(const FileComparison& files);
Digest digest_of(const FileComparison& files);

}  // namespace modelwhy
