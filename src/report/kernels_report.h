#pragma once

#include "report/page.h"
#include "tasks/kernels.h"

namespace modelwhy {

void write_kernels(Page& page, const KernelNeeds& needs);
std::string kernels_json(const KernelNeeds& needs);
// For EXECUTORCH_SELECT_OPS_YAML, or the OPS_SCHEMA_YAML of gen_selected_ops.
std::string kernels_yaml(const KernelNeeds& needs);

}  // namespace modelwhy
