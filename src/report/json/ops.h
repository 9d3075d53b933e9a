#pragma once

#include "report/json/parts.h"
#include "tasks/whole.h"

// The fields of ops, findings and methods, which several results share.
namespace modelwhy {

Json json_of(const OpGroup& group, const OpTable& table);
Json groups_json(const OpTable& table, const std::string& by);
Json plan_json(const OpTable& table);
// `basis`, `total_ms`, the parts of the rest, `plan` and `ops`.
Json json_of(const OpTable& table);
Json json_of(const std::vector<Finding>& findings, const OpTable& table,
             const std::string& method = "");

Json json_of(const MethodCost& cost);
Json workload_json(const WholeFile& file);

}  // namespace modelwhy
