#include "report/describe/subject.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/privacy.h"
#include "base/text.h"

namespace modelwhy {
namespace {

std::string workload_sentence(const WholeFile& file) {
  if (!file.workload.is_known())
    return fmt::format("The order counts one call of each. To weigh them, give --calls {}=1,{}=20.",
                       file.costs[1].name, file.costs[0].name);
  const std::string whose =
      file.workload.source == Workload::Source::Given ? "Your calls" : "The recorded calls";
  if (!file.total_ms) return whose + " have no total, as their times cannot be added up.";
  return fmt::format("{} add up to {} at these times.", whose, format_ms(*file.total_ms));
}

}  // namespace

std::string file_name_of(const std::string& path) {
  return std::filesystem::path(path.substr(0, path.find_last_not_of('/') + 1)).filename();
}

std::string shell_path(const std::string& path) {
  std::string shown = without_private_folders(path);
  if (shown.starts_with("~/")) return "~/" + shell_quoted(shown.substr(2));
  if (!shown.starts_with("~user")) return shell_quoted(shown);
  // No shell expands that, but the path may be spelled with $USER, or from the working folder.
  if (const char* login = std::getenv("USER"); login != nullptr) {
    const std::string folder = fmt::format("/{}/", login);
    if (const size_t at = path.find(folder); at != std::string::npos) {
      std::string word = shell_quoted(path.substr(0, at + 1)) + "$USER/" +
                         shell_quoted(path.substr(at + folder.size()));
      if (without_private_folders(word) == word) return word;
    }
  }
  std::error_code unknown;
  const std::string here = std::filesystem::current_path(unknown) / "a";
  const std::string near = std::filesystem::relative(path, unknown);
  const bool is_near = !near.empty() && !near.starts_with("..") && !near.starts_with('-') &&
                       without_private_folders(here) != here;
  return shell_quoted(is_near ? near : shown);
}

std::string word_for(Basis basis) { return std::string(name_of(basis)); }

std::string unconfined_sentence(const std::string& reason) {
  return fmt::format("The model was not confined to a sandbox: {}.", reason);
}

void add_overview(Blocks& blocks, const Overview& overview, const std::string& label) {
  const std::string delegates =
      overview.delegates.empty() ? "" : " with " + join(overview.delegates, " and ");
  blocks.say(fmt::format("{}{}: {}{}, {}{}{}", label, overview.path, overview.format, delegates,
                         format_bytes(static_cast<double>(overview.file_bytes)),
                         overview.signature.empty() ? "" : ", ", overview.signature));
  if (overview.methods.size() > 1)
    blocks.say("Methods (--method): " + join(overview.methods, ", "), Tone::Faint);
  add_remarks(blocks, overview);
}

void add_file_overview(Blocks& blocks, Overview file, size_t methods, const std::string& label) {
  file.signature = count_of(methods, "method");
  file.methods.clear();
  add_overview(blocks, file, label);
}

void add_remarks(Blocks& blocks, const Overview& overview, const std::string& label) {
  for (const std::string& warning : overview.warnings)
    blocks.say(fmt::format("Warning: {}{}", label, warning), Tone::Warning);
  if (!overview.unconfined.empty())
    blocks.say(label + unconfined_sentence(overview.unconfined), Tone::Warning);
  if (overview.size) blocks.say(label + sentence_on(*overview.size), Tone::Faint);
  for (const std::string& remark : overview.remarks) blocks.say(label + remark, Tone::Faint);
}

Description part_for(const Overview& method, const WholeFile& file) {
  Description part{.title = method.method,
                   .heading = method.signature,
                   .calls = file.workload.calls_of(method.method)};
  add_remarks(part.sources, own_part(method, file.overview));
  return part;
}

Table method_table(const WholeFile& file, const Lines& causes) {
  const bool is_known = file.workload.is_known();
  const bool has_one_basis = std::ranges::all_of(
      file.costs, [&](const MethodCost& cost) { return cost.basis == file.costs[0].basis; });
  Table table{.title = "Methods",
              .header = {"method", "calls", "a call", "basis", "share", "largest cause"},
              .alignment = "lrrlrl",
              .caption = workload_sentence(file)};
  for (const MethodCost& cost : file.costs) {
    table.rows.push_back({cost.name, is_known ? std::to_string(cost.calls) : "",
                          cost.call_ms ? format_ms(*cost.call_ms) : "",
                          has_one_basis ? "" : word_for(cost.basis),
                          is_known && cost.share ? format_share(*cost.share) : "",
                          causes.empty() ? "" : causes[table.rows.size()]});
  }
  if (has_one_basis && file.costs[0].basis != Basis::Measured)
    table.header[2] += ", " + word_for(file.costs[0].basis);
  return table;
}

void add_method_table(Description& description, const WholeFile& file) {
  if (description.parts.empty()) return;
  const MethodCost& first = file.costs[0];
  description.verdict.text =
      first.share
          ? fmt::format("{} of the time goes to {}.", format_share(*first.share), first.name)
          : fmt::format("The file has {}.", count_of(file.costs.size(), "method"));
  description.body.add(method_table(file));
}

}  // namespace modelwhy
