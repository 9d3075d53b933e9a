#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tasks/open.h"
#include "tasks/whole.h"

// Bad evidence need not cost a reader the report. A gate must not use this.
namespace modelwhy {

// By its content, or by its name if that cannot be read. False if there is no such file.
bool is_evidence(const std::string& path);

using ReportOn =
    std::function<std::string(const ModelOptions&, const std::vector<std::string>& left_out)>;

// Calls `report`. While its error names a file of evidence, calls it again without that file, and
// with a warning for it. If no file is left, the first error stands.
std::string with_usable_evidence(ModelOptions options, const ReportOn& report);

template <typename Result>
Whole<Result> with_warnings(Whole<Result> whole, const std::vector<std::string>& warnings) {
  const auto add_to = [&](Overview& overview) {
    overview.warnings.insert(overview.warnings.begin(), warnings.begin(), warnings.end());
  };
  add_to(whole.overview);
  for (Result& method : whole.methods) add_to(method.overview);
  return whole;
}

}  // namespace modelwhy
