#include "tasks/usable_evidence.h"

#include <algorithm>
#include <exception>
#include <filesystem>

#include "base/error.h"
#include "tasks/saved_profile.h"
#include "traces/coreml/record.h"
#include "traces/executorch/etrecord.h"
#include "traces/executorch/recording_file.h"
#include "traces/stacks/reader.h"

namespace modelwhy {
namespace {

// An empty file, or a Git LFS pointer, could as well stand for a model.
bool is_named_as_evidence(const std::string& path) {
  constexpr std::string_view kEndings[] = {".etdump", ".etdp",   ".etrecord", ".csv",  ".tsv",
                                           ".txt",    ".md",     ".log",      ".json", ".mlperf",
                                           ".svg",    ".folded", ".perf"};
  const std::filesystem::path name = std::filesystem::path(path).filename();
  // The stem's ending is that of "phone.etdump.gz".
  return std::ranges::any_of(kEndings, [&](std::string_view ending) {
    return name.extension() == ending || name.stem().extension() == ending;
  });
}

bool is_model_file(const std::string& path) {
  try {
    require_model(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// An Error begins with the file at fault, which for an .mlperf is one inside it.
bool blames_file(std::string_view message, const std::string& path) {
  return message.starts_with(path + ": ") ||
         message.starts_with((std::filesystem::path(path) / "report.json: ").string());
}

}  // namespace

bool is_evidence(const std::string& path) {
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable)) return false;
  try {
    if (executorch::is_etrecord(path) || is_saved_profile(path) || executorch::is_recording(path) ||
        coreml::is_record(path) || is_stacks(path))
      return true;
  } catch (const Error&) {
    return is_named_as_evidence(path);
  }
  return is_named_as_evidence(path) && !is_model_file(path);
}

std::string with_usable_evidence(ModelOptions options, const ReportOn& report) {
  std::vector<std::string> paths = options.more_paths;
  paths.insert(paths.begin(), options.path);
  std::vector<std::string> left_out;
  std::exception_ptr first_error;
  while (!paths.empty()) {
    options.path = paths[0];
    options.more_paths.assign(paths.begin() + 1, paths.end());
    try {
      return report(options, left_out);
    } catch (const Error& error) {
      const auto is_at_fault = [&](const std::string& path) {
        return blames_file(error.what(), path) && is_evidence(path);
      };
      if (std::erase_if(paths, is_at_fault) == 0) throw;
      if (!first_error) first_error = std::current_exception();
      left_out.push_back(fmt::format("{}. The report leaves that file out", error.what()));
    }
  }
  std::rethrow_exception(first_error);
}

}  // namespace modelwhy
