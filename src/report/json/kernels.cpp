#include <fmt/format.h>

#include "report/json/json.h"
#include "report/json/parts.h"

namespace modelwhy {
std::string kernels_json(const KernelNeeds& needs) {
  Json operators = Json::array();
  Json kernels = Json::array();
  for (const NeededKernel& kernel : needs.kernels) {
    operators.push_back(kernel.name);
    kernels.push_back({{"name", kernel.name},
                       {"library", name_of(kernel.library)},
                       {"faster_in_optimized", kernel.has_faster_version},
                       {"dtypes", kernel.dtypes},
                       {"calls", kernel.calls}});
  }
  return json_document({{"paths", needs.paths},
                        {"operators", operators},
                        {"backends", needs.backends},
                        {"kernels", kernels},
                        {"selected", needs.selected},
                        {"cmake_flags", needs.cmake_flags},
                        {"cmake_code", or_null(needs.cmake_code)},
                        {"notes", needs.notes}});
}

std::string kernels_yaml(const KernelNeeds& needs) {
  std::string text;
  for (const std::string& name : needs.selected) text += fmt::format("- op: {}\n", name);
  return text.empty() ? "[]\n" : text;
}

}  // namespace modelwhy
