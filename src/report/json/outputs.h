#pragma once

#include "report/json/parts.h"
#include "tasks/outputs.h"

namespace modelwhy {

Json outputs_json(const std::optional<OutputChange>& change);

Json accuracy_json(const std::vector<Accuracy>& outputs);
Json measures_json(const Measures& measures);

}  // namespace modelwhy
