#include "report/kernels_report.h"

#include <fmt/format.h>

#include "base/text.h"
#include "report/json_parts.h"

namespace modelwhy {
namespace {

constexpr size_t kListIndent = 2;

std::string listed(const std::set<std::string>& items, std::string_view separator) {
  return join({items.begin(), items.end()}, separator);
}

void write_code(Page& page, const std::string& title, const std::string& code) {
  if (code.empty()) return;
  page.blank();
  page.paragraph(title);
  for (const std::string& line : split(code, '\n')) page.line(line, Page::Style::Good, kListIndent);
}

}  // namespace

void write_kernels(Page& page, const KernelNeeds& needs) {
  page.paragraph(
      fmt::format(
          "{}: {} to select, and {}", join(needs.paths, ", "),
          needs.selected.empty() ? "no operator" : count_of(needs.selected.size(), "operator"),
          needs.backends.empty() ? "no backend" : listed(needs.backends, " and ")),
      Page::Style::Strong);
  std::vector<std::vector<std::string>> rows;
  for (const NeededKernel& kernel : needs.kernels) {
    rows.push_back({kernel.name, std::to_string(kernel.calls), listed(kernel.dtypes, " "),
                    fmt::format("{}{}", name_of(kernel.library),
                                kernel.has_faster_version ? ", or faster in optimized" : "")});
  }
  if (!rows.empty()) {
    page.blank();
    page.table({"operator", "calls", "dtypes", "library"}, rows, "lrll");
  }
  write_code(page,
             needs.selected.empty()
                 ? "Configure ExecuTorch with these flags:"
                 : "Configure ExecuTorch with these flags, and link executorch_kernels:",
             join(needs.cmake_flags, " \\\n"));
  write_code(page,
             "Or leave out the list, add this to the app's CMakeLists.txt, and link model_ops:",
             needs.cmake_code);
  for (const std::string& note : needs.notes) {
    page.blank();
    page.paragraph(note);
  }
}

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
