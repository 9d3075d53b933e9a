#include "cli/report_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/privacy.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "report/flame/flame.h"
#include "report/html/html.h"
#include "report/markdown.h"
#include "report/rows_csv.h"
#include "tasks/input_files.h"
#include "tasks/stacks.h"
#include "tasks/whole.h"

namespace modelwhy {
namespace {

// The descriptions that have sides: one for each method, or the only one.
std::vector<const Description*> leaves_of(const Description& description) {
  if (description.parts.empty()) return {&description};
  std::vector<const Description*> leaves;
  for (const Description& part : description.parts)
    std::ranges::copy(leaves_of(part), std::back_inserter(leaves));
  return leaves;
}

std::vector<Side> sides_under(const Description& description) {
  std::vector<Side> sides;
  for (const Description* leaf : leaves_of(description))
    std::ranges::copy(leaf->sides, std::back_inserter(sides));
  return sides;
}

// Of one side. Each method is as wide as its calls in the workload.
Flame flame_of(const Description& description, size_t side, OpLayout layout) {
  std::vector<const Description*> leaves = leaves_of(description);
  const Side& first = leaves[0]->sides.at(side);
  if (first.profile != nullptr) return flame_of(first.profile->stacks);
  std::vector<FlameMethod> methods;
  for (const Description* leaf : leaves) {
    if (leaf->calls > 0 && side < leaf->sides.size())
      methods.push_back({leaf->sides[side].ops, leaf->sides[side].overview->method, leaf->calls});
  }
  return flame_of(methods, first.overview->path, layout);
}

struct Rendering {
  const Description& description;
  const std::string& command;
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

std::string html(const Rendering& rendering) {
  return html_report(rendering.description, rendering.command, rendering.options);
}

std::string markdown(const Rendering& rendering) {
  return markdown_report(rendering.description, rendering.command);
}

std::string svg(const Rendering& rendering) {
  const Flame first = flame_of(rendering.description, 0, rendering.layout);
  if (leaves_of(rendering.description)[0]->sides.size() == 1) return flame_svg(first);
  return differential_svg(first, flame_of(rendering.description, 1, rendering.layout));
}

std::string folded(const Rendering& rendering) {
  return folded_text(flame_of(rendering.description, 0, rendering.layout));
}

std::string trace(const Rendering& rendering) {
  std::vector<Flame> flames;
  for (const Side& side : sides_under(rendering.description))
    flames.push_back(flame_of({.sides = {side}}, 0, OpLayout::InOrder));
  return trace_json(flames);
}

std::string csv(const Rendering& rendering) {
  if (!rendering.description.csv.empty()) return rendering.description.csv;
  const std::vector<Side> sides = sides_under(rendering.description);
  return sides.at(0).profile != nullptr ? frames_csv(*sides[0].profile) : ops_csv(sides);
}

struct Format {
  std::string_view extension;
  std::string_view commands;
  std::string (*render)(const Rendering&);

  bool serves(const std::string& command) const {
    return std::ranges::count(split(commands, ' '), command) > 0;
  }
};

constexpr Format kFormats[] = {
    {".html", "explain ops profile compare fix bisect size check device", html},
    {".md", "explain ops profile compare fix bisect size check device", markdown},
    {".svg", "explain ops profile compare", svg},
    {".folded", "explain ops profile", folded},
    {".trace.json", "explain ops profile compare", trace},
    {".csv", "explain ops profile check", csv},
};

std::string extensions_for(const std::string& command) {
  std::vector<std::string> extensions;
  for (const Format& format : kFormats) {
    if (format.serves(command)) extensions.emplace_back(format.extension);
  }
  return join(extensions, ", ");
}

const Format& format_for(const std::string& path, std::string command, bool is_table) {
  const std::string writer = is_table ? "a table of models is written as" : command + " writes";
  if (is_table) command = "check";  // which writes nothing but tables
  const std::string lower = lower_case(path);
  for (const Format& format : kFormats) {
    if (lower.ends_with(format.extension) && format.serves(command)) return format;
  }
  fail("--report {}: the name must end in one of those that {}: {}", path, writer,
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

void ReportFiles::check(const Inputs& inputs) const {
  std::vector<std::string> taken = inputs;
  for (const std::string& path : paths_) {
    if (std::ranges::count(paths_.data(), &path, path) > 0) continue;
    format_for(path, command_, is_table_);
    require_safe_output(path, taken);
    taken.push_back(path);
  }
}

void ReportFiles::write(const std::function<Description()>& word, const Inputs& inputs) const {
  confine_standard_output(inputs);
  if (paths_.empty()) return;
  check(inputs);  // again, as two names that differ in case may by now have proved to be one
  const ModelOptions options = inputs.options != nullptr ? *inputs.options : ModelOptions();
  const HiddenFolders hidden_inputs(inputs);
  const Description description = with_device(word(), run_);
  const std::vector<Side> sides = sides_under(description);
  const Rendering rendering{description, command_, options, layout_for(sides, by_)};
  std::vector<std::string> models;  // a saved profile names one that is no input
  for (const Side& side : sides) {
    if (side.overview != nullptr) models.push_back(side.overview->path);
  }
  const HiddenFolders hidden_models(models);
  // All are made before any appears.
  std::vector<std::string> texts;
  for (const std::string& path : paths_)
    texts.push_back(
        within(path, [&] { return format_for(path, command_, is_table_).render(rendering); }));
  for (size_t i = 0; i < paths_.size(); ++i) publish_text(texts[i], paths_[i], inputs);
}

std::vector<std::string> positionals_of(const ModelOptions& model) {
  std::vector<std::string> paths = {model.path};
  paths.insert(paths.end(), model.more_paths.begin(), model.more_paths.end());
  return paths;
}

Inputs files_of(const ModelOptions& model) { return {input_files(model), &model}; }

}  // namespace modelwhy
