#pragma once

#include "report/page.h"
#include "tasks/size.h"

namespace modelwhy {

void write_size(Page& page, const SizeAccount& account);
std::string size_json(const SizeAccount& account);

}  // namespace modelwhy
