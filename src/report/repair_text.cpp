#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/coreml_repair_text.h"
#include "report/repair_check.h"
#include "report/text.h"

namespace modelwhy {
namespace {

std::string old_to_new(const std::string& before, const std::string& after) {
  return fmt::format("{} -> {}", before, after);
}

std::string headline(const Repair& repair) {
  if (!repair.race) return fmt::format("Wrote {}; not timed.", repair.output);
  const double speedup = repair.race->speedup.median;
  return fmt::format(
      "Wrote {}: {:.{}f}x as fast{} ({}, on this machine with {}).", repair.output, speedup,
      speedup < 3    ? 2
      : speedup < 20 ? 1
                     : 0,
      repair.check.is_whole ? "" : " between the ops that cannot run here",
      old_to_new(format_ms(repair.race->first_ms), format_ms(repair.race->second_ms)),
      count_of(repair.race->threads, "thread"));
}

std::string load_change(const Race& race) {
  std::string text = old_to_new(format_ms(race.first_load_ms), format_ms(race.second_load_ms));
  if (const auto calls = calls_to_repay_load(race))
    text += fmt::format(", repaid after {}", count_of(*calls, "call"));
  return text;
}

std::string size_change(const Repair& repair, size_t FileFacts::*field) {
  return old_to_new(format_bytes(static_cast<double>(repair.before.*field)),
                    format_bytes(static_cast<double>(repair.after.*field)));
}

std::vector<std::vector<std::string>> executorch_rows(const Repair& repair) {
  const auto counts = [&](size_t FileFacts::*field) {
    return old_to_new(std::to_string(repair.before.*field), std::to_string(repair.after.*field));
  };
  std::vector<std::vector<std::string>> rows = {
      {"Outputs", check_summary(repair.check)},
      {"Calls", fmt::format("kernels {}, delegates {}", counts(&FileFacts::kernel_calls),
                            counts(&FileFacts::delegate_calls))},
      {"Size",
       fmt::format("file {}, planned memory {}", size_change(repair, &FileFacts::file_bytes),
                   size_change(repair, &FileFacts::planned_bytes))}};
  if (repair.race) rows.push_back({"Load", load_change(*repair.race)});
  rows.push_back(
      {"Needs", fmt::format("ExecuTorch {} or later{}", repair.needs.runtime,
                            repair.needs.backends.empty() ? "; no new kernel or backend"
                                                          : ", and now the XNNPACK backend")});
  return rows;
}

void write_changes(Page& page, const Repair& repair) {
  page.paragraph(headline(repair), Page::Style::Good);
  page.blank();
  std::vector<std::vector<std::string>> rows;
  rows.reserve(repair.passes.size());
  for (const passes::PassResult& pass : repair.passes)
    rows.push_back({pass.name, std::to_string(pass.count), pass.description});
  page.table({}, rows, "lrl", 2);
  if (!rows.empty()) page.blank();

  rows = repair.is_rebuilt ? executorch_rows(repair) : decltype(rows)();
  if (repair.coreml && repair.coreml->changed)
    std::ranges::move(coreml_rows(repair), std::back_inserter(rows));
  if (!repair.is_rebuilt) rows.push_back({"Size", size_change(repair, &FileFacts::file_bytes)});
  page.table({}, rows, "ll", 2);
  page.blank();
}

}  // namespace

void write_repair(Page& page, const Repair& repair) {
  if (repair.changed) {
    write_changes(page, repair);
  } else {
    page.paragraph(fmt::format("Nothing gained: {}. {} is an unchanged copy.",
                               repair.unchanged_because, repair.output),
                   Page::Style::Strong);
  }
  if (repair.coreml) write_left_alone(page, repair);
  for (const std::string& note : check_notes(repair.check)) page.paragraph(note);
  for (const std::string& note : repair.notes) page.paragraph(note);
  if (!repair.coreml || !repair.coreml->changed) return;
  if (!repair.notes.empty() || !repair.coreml->left_alone.empty()) page.blank();
  write_next_steps(page, repair);
}

}  // namespace modelwhy
