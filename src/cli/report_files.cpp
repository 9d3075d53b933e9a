#include "cli/report_files.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/files.h"
#include "base/privacy.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/terminal.h"
#include "report/flame.h"
#include "report/html/html.h"
#include "report/markdown.h"
#include "report/rows_csv.h"
#include "tasks/compare.h"
#include "tasks/fix.h"
#include "tasks/input_files.h"
#include "tasks/stacks.h"

namespace modelwhy {
namespace {

Flame flame_of(const Side& side, OpLayout layout) {
  if (side.profile != nullptr) return flame_of(side.profile->stacks);
  const std::string& method = side.overview->method;
  return flame_of(*side.ops, side.overview->path, method.empty() ? "model" : method, layout);
}

struct Request {
  const Digest& digest;
  const ModelOptions& options;
  OpLayout layout;
};

// Modules that are only numbered repeats have no source line, and are used only when asked for.
OpLayout layout_for(const std::vector<Side>& sides, const std::string& by) {
  const bool has_modules = std::ranges::all_of(sides, [&](const Side& side) {
    return side.ops != nullptr && std::ranges::any_of(side.ops->rows, [&](const OpRow& row) {
             return !row.module.empty() && (by == "module" || !row.source.empty());
           });
  });
  return has_modules && by != "device" ? OpLayout::ByModule : OpLayout::ByDevice;
}

std::string html(const Request& request) { return html_report(request.digest, request.options); }

std::string markdown(const Request& request) { return markdown_report(request.digest); }

std::string svg(const Request& request) {
  const Flame first = flame_of(request.digest.sides[0], request.layout);
  if (request.digest.sides.size() == 1) return flame_svg(first);
  return differential_svg(first, flame_of(request.digest.sides[1], request.layout));
}

std::string folded(const Request& request) {
  return folded_text(flame_of(request.digest.sides[0], request.layout));
}

std::string trace(const Request& request) {
  std::vector<Flame> flames;
  for (const Side& side : request.digest.sides) flames.push_back(flame_of(side, OpLayout::InOrder));
  return trace_json(flames);
}

std::string csv(const Request& request) {
  const Side& side = request.digest.sides[0];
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
    {".html", "explain ops profile compare fix size", html},
    {".md", "explain ops profile compare fix size", markdown},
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

// Words any result. A repair is shown with both its files, which are explained but not run again.
class Digester {
 public:
  explicit Digester(ModelOptions options) : options_(std::move(options)) {
    options_.may_run = false;
  }

  template <typename Result>
  Digest operator()(const Result* result) {
    return digest_of(*result);
  }

  Digest operator()(const Repair* repair) {
    ModelOptions after = options_;
    after.path = repair->output;
    try {
      if (repair->changed)
        return digest_of(*repair, digest_of(both_.emplace(compare(options_, after))));
    } catch (const Error&) {
      // The output is not one model, as when it was cut into parts. It is written all the same.
    }
    return digest_of(*repair, digest_of(input_.emplace(explain(options_, false))));
  }

 private:
  ModelOptions options_;
  std::optional<Explanation> input_;
  std::optional<Comparison> both_;
};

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

void ReportFiles::check(const Inputs& inputs) const {
  std::vector<std::string> taken = inputs;
  for (const std::string& path : paths_) {
    if (std::ranges::count(paths_.data(), &path, path) > 0) continue;
    format_for(path, command_);
    require_safe_output(path, taken);
    taken.push_back(path);
  }
}

void ReportFiles::write(const Reported& result, const Inputs& inputs) const {
  confine_standard_output(inputs);
  if (paths_.empty()) return;
  check(inputs);  // again, as two names that differ in case may by now have proved to be one
  const ModelOptions options = inputs.options != nullptr ? *inputs.options : ModelOptions();
  const HiddenFolders hidden_inputs(inputs);
  Digester digester(options);
  Digest digest = std::visit(digester, result);
  digest.command = command_;
  const Request request{digest, options, layout_for(digest.sides, by_)};
  std::vector<std::string> models;  // a saved profile names one that is no input
  for (const Side& side : digest.sides) {
    if (side.overview != nullptr) models.push_back(side.overview->path);
  }
  const HiddenFolders hidden_models(models);
  // All are made before any appears.
  TempDir folder;
  std::vector<std::string> drafts;
  for (const std::string& path : paths_) {
    const std::string text =
        within(path, [&] { return format_for(path, command_).render(request); });
    write_file(drafts.emplace_back(folder.new_path("")), {Bytes::copy(text.data(), text.size())});
  }
  for (size_t i = 0; i < paths_.size(); ++i) publish_file(drafts[i], paths_[i], inputs);
}

std::vector<std::string> positionals_of(const ModelOptions& model) {
  std::vector<std::string> paths = {model.path};
  paths.insert(paths.end(), model.more_paths.begin(), model.more_paths.end());
  return paths;
}

Inputs files_of(const ModelOptions& model) { return {input_files(model), &model}; }

}  // namespace modelwhy
