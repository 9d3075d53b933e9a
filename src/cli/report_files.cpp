#include "cli/report_files.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/flags.h"
#include "report/flame.h"
#include "report/rows_csv.h"
#include "tasks/compare.h"
#include "tasks/profile.h"
#include "tasks/stacks.h"

namespace modelwhy {
namespace {

// The ops or the stacks that a result is about. A comparison has two.
struct Side {
  const Overview* overview = nullptr;
  const OpTable* ops = nullptr;
  const StackProfile* profile = nullptr;

  Flame flame(OpLayout layout) const {
    if (profile != nullptr) return flame_of(profile->stacks);
    return flame_of(*ops, overview->path, overview->method.empty() ? "model" : overview->method,
                    layout);
  }
};

template <typename Result>
std::vector<Side> sides_of(const Result& result) {
  if constexpr (std::is_same_v<Result, StackProfile>) {
    return {{.profile = &result}};
  } else if constexpr (std::is_same_v<Result, Comparison> ||
                       std::is_same_v<Result, StackComparison>) {
    return {sides_of(result.before)[0], sides_of(result.after)[0]};
  } else if constexpr (std::is_same_v<Result, Repair>) {
    return {};
  } else {
    return {{&result.overview, &result.ops}};
  }
}

struct Request {
  Reported result;
  std::vector<Side> sides;
  OpLayout layout;
};

OpLayout layout_for(const std::vector<Side>& sides, const std::string& by) {
  const bool has_modules = std::ranges::all_of(sides, [](const Side& side) {
    return side.ops != nullptr && std::ranges::any_of(side.ops->rows, [](const OpRow& row) {
             return !row.module.empty();
           });
  });
  return has_modules && by != "device" ? OpLayout::ByModule : OpLayout::ByDevice;
}

std::string svg(const Request& request) {
  const Flame first = request.sides[0].flame(request.layout);
  if (request.sides.size() == 1) return flame_svg(first);
  return differential_svg(first, request.sides[1].flame(request.layout));
}

std::string folded(const Request& request) {
  return folded_text(request.sides[0].flame(request.layout));
}

std::string trace(const Request& request) {
  std::vector<Flame> flames;
  for (const Side& side : request.sides) flames.push_back(side.flame(OpLayout::InOrder));
  return trace_json(flames);
}

std::string csv(const Request& request) {
  const Side& side = request.sides[0];
  return side.profile != nullptr ? frames_csv(*side.profile) : ops_csv(*side.ops);
}

struct Format {
  std::string_view extension;
  std::string_view commands;
  std::string (*render)(const Request&);

  bool serves(const std::string& command) const {
    return std::ranges::count(split(commands, ' '), command) > 0;
  }
};

constexpr Format kFormats[] = {
    {".svg", "explain ops profile compare", svg},
    {".folded", "explain ops profile", folded},
    {".trace.json", "explain ops profile compare", trace},
    {".csv", "explain ops profile", csv},
};

std::string extensions_for(const std::string& command) {
  std::vector<std::string> extensions;
  for (const Format& format : kFormats) {
    if (format.serves(command)) extensions.emplace_back(format.extension);
  }
  return join(extensions, ", ");
}

const Format& format_for(const std::string& path, const std::string& command) {
  std::string lower = path;
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (const Format& format : kFormats) {
    if (lower.ends_with(format.extension) && format.serves(command)) return format;
  }
  fail("--report {}: the name must end in one of those that {} writes: {}", path, command,
       extensions_for(command));
}

}  // namespace

Flags ReportFiles::flag() {
  return {{.name = "--report",
           .value = "FILE",
           .help = fmt::format("Also write a file of the kind that its name ends in ({}); may be "
                               "repeated",
                               extensions_for(command_)),
           .take = append(paths_),
           .repeated = true}};
}

void ReportFiles::check(const std::vector<std::string>& other_files) const {
  for (const std::string& path : paths_) {
    format_for(path, command_);
    require_safe_output(path, other_files);
  }
}

void ReportFiles::write(const Reported& result) const {
  if (paths_.empty()) return;
  const std::vector<Side> sides = std::visit([](auto* one) { return sides_of(*one); }, result);
  const Request request{result, sides, layout_for(sides, by_)};
  // All are made before any appears.
  TempDir folder;
  std::vector<std::string> drafts;
  for (const std::string& path : paths_) {
    const std::string text =
        within(path, [&] { return format_for(path, command_).render(request); });
    write_file(drafts.emplace_back(folder.new_path("")), {Bytes::copy(text.data(), text.size())});
  }
  for (size_t i = 0; i < paths_.size(); ++i) publish_file(drafts[i], paths_[i]);
}

std::vector<std::string> positionals_of(const ModelOptions& model) {
  std::vector<std::string> paths = {model.path};
  paths.insert(paths.end(), model.more_paths.begin(), model.more_paths.end());
  return paths;
}

std::vector<std::string> files_of(const ModelOptions& model) {
  std::vector<std::string> paths = positionals_of(model);
  paths.insert(paths.end(), model.data_paths.begin(), model.data_paths.end());
  paths.insert(paths.end(), {model.inputs.npz_path, model.rates_path});
  return paths;
}

}  // namespace modelwhy
