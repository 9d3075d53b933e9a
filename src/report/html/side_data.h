#pragma once

#include "report/description.h"
#include "report/json/parts.h"

namespace modelwhy {

struct ModelOptions;

// What the page's views draw, as data.js reads it. It is no part of the promised JSON.
Json sides_json(const std::vector<Side>& sides, const ModelOptions& options);

}  // namespace modelwhy
