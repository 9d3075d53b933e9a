#pragma once

#include "cost/roofline.h"
#include "device/generation.h"
#include "profile/wall.h"
#include "report/json/parts.h"

namespace modelwhy {

Json json_of(const Spread& spread);
Json json_of(const Measurement& measured);
Json json_of(const Roofline& roofline);
Json json_of(const Wall& wall);
Json json_of(const Generation& generation);
// Null unless there is that side.
Json generation_json(const std::vector<Generation>& sides, size_t side);

struct Finding;
// For measured findings that name no op.
Json untimed_findings_json(const std::vector<Finding>& findings);

template <typename T>
Json json_of(const std::optional<T>& value) {
  return value ? json_of(*value) : Json();
}

}  // namespace modelwhy
