#pragma once

#include "report/json/parts.h"
#include "tasks/outputs.h"

namespace modelwhy {

Json outputs_json(const std::optional<OutputChange>& change);

}  // namespace modelwhy
