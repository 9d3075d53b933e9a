#include <fmt/format.h>

#include "base/text.h"
#include "report/describe/describe.h"

namespace modelwhy {

Description describe(const KernelNeeds& needs) {
  const auto listed = [](const std::set<std::string>& items, std::string_view separator) {
    return join({items.begin(), items.end()}, separator);
  };
  Description description;
  description.verdict.text = fmt::format(
      "{}: {} to select, and {}", join(needs.paths, ", "),
      needs.selected.empty() ? "no operator" : count_of(needs.selected.size(), "operator"),
      needs.backends.empty() ? "no backend" : listed(needs.backends, " and "));
  Table table{.header = {"operator", "calls", "dtypes", "library"}, .alignment = "lrll"};
  for (const NeededKernel& kernel : needs.kernels) {
    table.rows.push_back(
        {kernel.name, std::to_string(kernel.calls), listed(kernel.dtypes, " "),
         fmt::format("{}{}", name_of(kernel.library),
                     kernel.has_faster_version ? ", or faster in optimized" : "")});
  }
  Blocks& body = description.body;
  body.add(std::move(table));
  const auto add_code = [&](const std::string& lead, const std::string& code) {
    if (!code.empty()) body.add(Code{lead, split(code, '\n')});
  };
  add_code(needs.selected.empty()
               ? "Configure ExecuTorch with these flags:"
               : "Configure ExecuTorch with these flags, and link executorch_kernels:",
           join(needs.cmake_flags, " \\\n"));
  add_code("Or leave out the list, add this to the app's CMakeLists.txt, and link model_ops:",
           needs.cmake_code);
  for (const std::string& note : needs.notes) body.say_apart(note);
  return description;
}

}  // namespace modelwhy
