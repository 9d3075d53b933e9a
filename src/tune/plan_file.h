#pragma once

#include <map>
#include <string>

#include "passes/growth.h"
#include "rewrite/plan.h"

// The choices of a repair, as JSON. docs/faster.md describes its fields.
namespace modelwhy::tune {

struct PlanFile {
  std::string model;  // its file's name
  std::string sha256;
  std::string chosen_by;
  passes::Growth max_growth;
  std::map<std::string, passes::Plan> methods;
};

PlanFile read_plan(const std::string& path);
// Fails if the path holds a file of another kind.
void require_replaceable(const std::string& path);
std::string plan_text(const PlanFile& plan);

}  // namespace modelwhy::tune
