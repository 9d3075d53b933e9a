#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "report/compare_report.h"
#include "report/coreml_repair_text.h"
#include "report/digest_parts.h"
#include "report/repair_check.h"
#include "report/repair_words.h"

namespace modelwhy {
namespace {

std::string verdict_of(const Repair& repair) {
  const std::string output = file_name_of(repair.output);
  if (!repair.changed) return unchanged_sentence(repair, output);
  const std::string gain = gain_of(repair);
  return fmt::format("Wrote {}{}.", output, gain.empty() ? "; it was not timed" : ": " + gain);
}

Digest::Figure time_figure(const std::string& name, const TimeChange& change) {
  const auto [before, after] = repair_times(change);
  return {name, {before, after}, word_for(Basis::Measured)};
}

void add_measurements(Digest& digest, const Repair::Method& method) {
  const std::string basis = word_for(Basis::Measured);
  std::vector<Digest::Figure> figures;
  if (const auto& race = method.race) {
    // A predicted ratio would compete with the measured one.
    digest.has_one_scale = false;
    std::erase_if(digest.figures, [](const Digest::Figure& one) { return one.name != "File"; });
    digest.context.push_back(
        fmt::format("Whole calls were timed in turns on this machine, with {}.",
                    count_of(race->threads, "thread")));
    figures = {time_figure("Call", race->change()),
               {"Load",
                {format_ms(race->entries[0].load_ms), format_ms(race->entries[1].load_ms)},
                basis}};
  }
  if (const auto& peak = method.peak)
    figures.push_back({"Peak memory", bytes_of(peak->before, peak->after), basis});
  digest.figures.insert(digest.figures.begin(), figures.begin(), figures.end());
}

// The page has a part for each method, or is itself of the only one.
void add_methods(Digest& digest, const Repair& repair) {
  const std::vector<const Repair::Method*> methods = measured_methods(repair);
  if (digest.parts.empty() && methods.size() == 1) add_measurements(digest, *methods[0]);
  auto next = digest.parts.begin();
  for (const Repair::Method& method : repair.methods) {
    const auto part = std::ranges::find(next, digest.parts.end(), method.name, &Digest::title);
    if (part == digest.parts.end()) continue;
    add_measurements(*part, method);
    if (const auto& race = method.race) {
      part->verdict = fmt::format("{} as fast (interval {}).", format_speedup(race->change()),
                                  speedup_interval(race->change()));
    }
    std::rotate(next++, part, part + 1);
  }
  if (Digest::Table table = repaired_methods(repair); !table.rows.empty())
    digest.tables.push_back(std::move(table));
  if (repair.total.ratio && methods.size() > 1)
    digest.figures.insert(digest.figures.begin(), time_figure("Your calls", repair.total));
}

void add_rebuilding(Digest& digest, const Repair& repair) {
  const FileFacts& before = repair.before;
  const FileFacts& after = repair.after;
  add_methods(digest, repair);
  std::vector<Digest::Figure>& figures = digest.figures;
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
  return kept_digest(explain(before, false));
}

// Words the digest of a comparison or an explanation as one of a repair.
void reword_as_repair(Digest& digest, bool is_part) {
  digest.notes.clear();
  digest.tables.clear();
  digest.context.clear();
  for (Digest& part : digest.parts) reword_as_repair(part, true);
  const bool has_both = (digest.parts.empty() ? digest : digest.parts[0]).sides.size() == 2;
  if (!has_both) {
    for (Digest::Figure& figure : digest.figures) figure.name += ", before";
  } else if (!digest.parts.empty()) {
    std::erase_if(digest.figures, [](const Digest::Figure& one) { return one.name != "File"; });
  }
  for (Side& side : digest.sides) {
    side.label = &side == digest.sides.data() ? "Before" : "After";
    add_context(digest, side);
  }
  if (is_part && has_both) {
    digest.verdict =
        fmt::format("{} before, and {} after.", count_of(digest.sides[0].ops->rows.size(), "op"),
                    digest.sides[1].ops->rows.size());
  }
  for (Digest::Entry& entry : digest.findings) {
    entry.status = !has_both                 ? "before"
                   : entry.status == kLost   ? "repaired"
                   : entry.status == kGained ? "new"
                                             : "remains";
  }
}

}  // namespace

Digest digest_of(const Repair& repair, ModelOptions options) {
  const std::string title = file_name_of(options.path);
  Digest digest = digest_of_files(repair, std::move(options));
  if (repair.changed) reword_as_repair(digest, false);
  digest.title = title;
  digest.verdict = verdict_of(repair);
  if (repair.is_rebuilt) add_rebuilding(digest, repair);
  add_notes(digest, repair);
  for (const passes::PassResult& pass : repair.passes)
    digest.steps.push_back({pass.name, std::to_string(pass.count), pass.description});
  return digest;
}

}  // namespace modelwhy
