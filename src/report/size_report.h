#pragma once

#include "report/digest.h"
#include "report/page.h"
#include "tasks/size.h"
#include "tasks/whole.h"

namespace modelwhy {

void write_size(Page& page, const SizeAccount& account);
std::string size_json(const SizeAccount& account);

// For a file with several methods: a row for each, and what their headers have in common.
Digest::Table memory_table(const std::vector<MethodMemory>& methods);
WholeFile whole_file_of(const std::vector<MethodMemory>& methods);

}  // namespace modelwhy
