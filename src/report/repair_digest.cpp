#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "report/coreml_repair_text.h"
#include "report/digest_parts.h"
#include "report/repair_check.h"
#include "report/repair_words.h"
#include "tasks/compare.h"

namespace modelwhy {
namespace {

std::string verdict_of(const Repair& repair) {
  const std::string output = file_name_of(repair.output);
  if (!repair.changed)
    return fmt::format("Nothing gained: {}. {} is an unchanged copy.", repair.unchanged_because,
                       output);
  if (races_of(repair).empty()) return fmt::format("Wrote {}; it was not timed.", output);
  return fmt::format("Wrote {}: {}.", output, speedups_of(repair));
}

std::vector<Digest::Figure> measured_figures(const Repair& repair) {
  const std::vector<const Repair::Method*> methods = measured_methods(repair);
  const std::string basis = word_for(Basis::Measured);
  std::vector<Digest::Figure> figures;
  for (const Repair::Method* method : methods) {
    const std::string of = methods.size() > 1 ? " of " + method->name : "";
    if (const auto& race = method->race) {
      figures.push_back(
          {"Call" + of, {format_ms(race->first_ms), format_ms(race->second_ms)}, basis});
      figures.push_back(
          {"Load" + of, {format_ms(race->first_load_ms), format_ms(race->second_load_ms)}, basis});
    }
    if (const auto& peak = method->peak)
      figures.push_back({"Peak memory" + of, bytes_of(peak->before, peak->after), basis});
  }
  return figures;
}

void add_rebuilding(Digest& digest, const Repair& repair) {
  const FileFacts& before = repair.before;
  const FileFacts& after = repair.after;
  std::vector<Digest::Figure>& figures = digest.figures;
  if (const std::vector<Race> races = races_of(repair); !races.empty()) {
    digest.has_one_scale = false;  // a predicted ratio would compete with the measured one
    figures = {{"File", bytes_of(before.file_bytes, after.file_bytes)}};
    digest.context.push_back(
        fmt::format("Whole calls were timed in turns on this machine, with {}.",
                    count_of(races[0].threads, "thread")));
  }
  const std::vector<Digest::Figure> measured = measured_figures(repair);
  figures.insert(figures.begin(), measured.begin(), measured.end());
  figures.push_back({"Kernel calls", counts_of(before.kernel_calls, after.kernel_calls)});
  figures.push_back({"Delegate calls", counts_of(before.delegate_calls, after.delegate_calls)});
  figures.push_back(
      {"Arenas", bytes_of(before.planned_bytes, after.planned_bytes), word_for(Basis::Planned)});
  if (std::string warning = new_backend_warning(repair); !warning.empty())
    digest.notes.push_back(std::move(warning));
  digest.notes.push_back(fmt::format("Outputs: {}.", check_summary(repair.check)));
  digest.notes.push_back(fmt::format("It needs ExecuTorch {} or later.", repair.needs.runtime));
}

void add_notes(Digest& digest, const Repair& repair) {
  std::vector<std::string>& notes = digest.notes;
  std::ranges::move(notes_of(repair), std::back_inserter(notes));
  if (!repair.coreml) return;
  for (const CoreMLRepair::LeftAlone& left : repair.coreml->left_alone) {
    notes.push_back(fmt::format("Pass {} left {} alone, as it could not be checked: {}.", left.pass,
                                count_of(left.ops.size(), "op"), left.reason));
  }
  if (!repair.coreml->changed) return;
  notes.push_back(fmt::format("Core ML's outputs: {}.", coreml_rows(repair)[0][1]));
  notes.push_back(fmt::format("Core ML was not run, so no gain is known. On a Mac, run `{}`.",
                              join(measuring_commands(repair), "`, then `")));
}

template <typename Result>
Digest kept_digest(Result result) {
  const auto kept = std::make_shared<const Result>(std::move(result));
  Digest digest = digest_of(*kept);
  digest.kept = kept;
  return digest;
}

// The old file compared with the new, or the old file alone.
Digest digest_of_files(const Repair& repair, ModelOptions before) {
  before.may_run = false;
  ModelOptions after = before;
  after.path = repair.output;
  try {
    if (repair.changed) return kept_digest(compare(before, after));
  } catch (const Error&) {
    // The output is not one model, as when it was cut into parts. It is written all the same.
  }
  return kept_digest(explain_method(before, false));
}

}  // namespace

Digest digest_of(const Repair& repair, ModelOptions options) {
  Digest digest = digest_of_files(repair, std::move(options));
  digest.title = file_name_of(digest.sides[0].overview->path);
  digest.verdict = verdict_of(repair);
  if (!repair.changed) {
    add_notes(digest, repair);
    return digest;
  }
  digest.notes.clear();
  digest.context.clear();
  const bool has_both = digest.sides.size() == 2;
  digest.sides[0].label = "Before";
  if (has_both) {
    digest.sides[1].label = "After";
  } else {
    for (Digest::Figure& figure : digest.figures) figure.name += ", before";
  }
  for (const Side& side : digest.sides) add_context(digest, side);
  for (Digest::Entry& entry : digest.findings) {
    entry.status = !has_both                 ? "before"
                   : entry.status == kLost   ? "repaired"
                   : entry.status == kGained ? "new"
                                             : "remains";
  }
  if (repair.is_rebuilt) add_rebuilding(digest, repair);
  add_notes(digest, repair);
  for (const passes::PassResult& pass : repair.passes)
    digest.steps.push_back({pass.name, std::to_string(pass.count), pass.description});
  return digest;
}

}  // namespace modelwhy
