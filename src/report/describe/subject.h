#pragma once

#include "report/description.h"
#include "tasks/whole.h"

// What every report says of its file and of the file's methods.
namespace modelwhy {

// The last part of a path.
std::string file_name_of(const std::string& path);
// A path as a shell needs it written, with no private folder in it.
std::string shell_path(const std::string& path);
std::string word_for(Basis basis);
std::string unconfined_sentence(const std::string& reason);

// "model.pte: ExecuTorch with XNNPACK, 2.7 MB, forward(f32[1,80,64])", and the remarks on it.
void add_overview(Blocks& blocks, const Overview& overview, const std::string& label = "");
// The same for a file with this many methods.
void add_file_overview(Blocks& blocks, Overview file, size_t methods,
                       const std::string& label = "");
// Its warnings, the size of its inputs and its remarks.
void add_remarks(Blocks& blocks, const Overview& overview, const std::string& label = "");

// A part under the method's name, with the remarks that are not of the whole `file`.
Description part_for(const Overview& method, const WholeFile& file);
// A row for each method, worst first. `causes` has a cell for each, or none.
Table method_table(const WholeFile& file, const Lines& causes = {});

// `fill(method, description)` words one method: in a part of its own, unless it is the only one.
template <typename Result, typename Fill>
Description describe_methods(const Whole<Result>& whole, Fill fill) {
  Description description{.title = file_name_of(whole.overview.path)};
  if (whole.methods.size() == 1) {
    add_overview(description.sources, whole.methods[0].overview);
    fill(whole.methods[0], description);
    return description;
  }
  add_file_overview(description.sources, whole.overview, whole.methods.size());
  for (const Result& method : whole.methods)
    fill(method, description.parts.emplace_back(part_for(method.overview, whole)));
  return description;
}

// The verdict and the table of a file with several methods, where no cause leads.
void add_method_table(Description& description, const WholeFile& file);

}  // namespace modelwhy
