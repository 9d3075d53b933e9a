#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/coreml_repair_text.h"
#include "report/repair_check.h"
#include "report/repair_words.h"
#include "report/text.h"

namespace modelwhy {
namespace {

std::string old_to_new(const std::string& before, const std::string& after) {
  return fmt::format("{} -> {}", before, after);
}

std::string peaks_of(const Repair::Peak& peak) {
  return old_to_new(format_bytes(static_cast<double>(peak.before)),
                    format_bytes(static_cast<double>(peak.after)));
}

std::string headline(const Repair& repair) {
  const std::string gain = gain_of(repair);
  return fmt::format("Wrote {}{}.", repair.output, gain.empty() ? "; not timed" : ": " + gain);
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
  if (const auto measured = measured_methods(repair); measured.size() == 1) {
    const auto& [name, race, peak] = *measured[0];
    if (peak) rows.push_back({"Memory", fmt::format("peak {}, measured", peaks_of(*peak))});
    if (race) rows.push_back({"Load", load_change(*race)});
  }
  rows.push_back(
      {"Needs", fmt::format("ExecuTorch {} or later{}", repair.needs.runtime,
                            repair.needs.backends.empty() ? "; no new kernel or backend"
                                                          : ", and now the XNNPACK backend")});
  return rows;
}

void write_methods(Page& page, const Repair& repair) {
  const Digest::Table table = repaired_methods(repair);
  if (table.rows.empty()) return;
  page.table(table.header, table.rows, table.alignment, 2);
  if (!table.caption.empty()) page.paragraph(table.caption, Page::Style::Faint, 2);
  page.blank();
}

void write_changes(Page& page, const Repair& repair) {
  page.paragraph(headline(repair), Page::Style::Good);
  if (const std::string warning = new_backend_warning(repair); !warning.empty())
    page.paragraph(warning, Page::Style::Warning);
  page.blank();
  write_methods(page, repair);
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
    page.paragraph(unchanged_sentence(repair, repair.output), Page::Style::Strong);
  }
  if (repair.coreml) write_left_alone(page, repair);
  for (const std::string& note : notes_of(repair)) page.paragraph(note);
  if (!repair.coreml || !repair.coreml->changed) return;
  if (!repair.notes.empty() || !repair.coreml->left_alone.empty()) page.blank();
  write_next_steps(page, repair);
}

}  // namespace modelwhy
