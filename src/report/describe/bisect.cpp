#include <fmt/format.h>

#include "base/text.h"
#include "formats/coreml/write/staged_folder.h"
#include "report/describe/describe.h"
#include "report/describe/subject.h"

namespace modelwhy {
namespace {

std::string verdict_of(const Bisection& bisection) {
  if (!bisection.parts.empty())
    return fmt::format(
        "Core ML loads only on a Mac, so nothing was tried. Wrote {} to {}, with made-up weights.",
        count_of(bisection.parts.size(), "part"), bisection.output);
  if (!bisection.symptom)
    return "Nothing hangs or fails here, so there is nothing to narrow down. A shorter --timeout "
           "finds what is only slow.";
  if (bisection.culprits.empty()) return "No op is to blame.";
  return fmt::format("{} of {} {} enough for that, found in {}.", bisection.culprits.size(),
                     count_of(bisection.ops, "op"), bisection.culprits.size() == 1 ? "is" : "are",
                     count_of(bisection.loads, "load"));
}

}  // namespace

Description describe(const Bisection& bisection) {
  constexpr size_t kMostListed = 20;
  Description description{
      .title = file_name_of(bisection.path),
      .verdict = {verdict_of(bisection), bisection.symptom ? Tone::Alarm : Tone::Strong}};
  if (bisection.symptom)
    description.sources.say(
        fmt::format("{}: {} {}", bisection.path, bisection.method, bisection.symptom->text));
  Blocks& body = description.body;
  if (!bisection.culprits.empty()) {
    Table table{.title = "Ops", .header = {"op", "type", "name", "shapes"}, .alignment = "rlll"};
    for (const auto& [op, type, name, shapes] :
         std::span(bisection.culprits).first(std::min(kMostListed, bisection.culprits.size())))
      table.rows.push_back({op, type, name, shapes});
    if (bisection.culprits.size() > kMostListed) table.caption = "--json lists them all.";
    body.add(without_empty_columns(std::move(table)));
    body.say(fmt::format("Wrote {}, which holds them, {}.", bisection.output,
                         bisection.has_made_up_weights
                             ? "with made-up weights. You can attach it to a bug report"
                             : "with your own numbers, since made-up ones hide the fault. Mind "
                               "that before you share it"));
  }
  if (!bisection.parts.empty()) {
    Table table{.title = "Parts", .header = {"part", "holds"}, .alignment = "ll"};
    for (const auto& [path, holds] : bisection.parts)
      table.rows.push_back({file_name_of(path), holds});
    body.add(std::move(table));
    description.closing.add(
        Code{"On a Mac, run `modelwhy bisect` itself. Or copy the folder there, and see which "
             "parts load:",
             {"python " + shell_path(bisection.output + "/" + coreml::kLoadingScript)}});
  }
  for (const std::string& note : bisection.notes) body.say(note);
  return description;
}

}  // namespace modelwhy
