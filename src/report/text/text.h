#pragma once

#include "report/description.h"
#include "report/text/page.h"

namespace modelwhy {

std::string text_report(const Description& description, const Terminal& terminal);

}  // namespace modelwhy
