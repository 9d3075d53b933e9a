#include "report/repair_words.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/measurement_text.h"
#include "report/repair_check.h"

namespace modelwhy {

std::string format_speedup(double speedup) {
  return fmt::format("{:.{}f}x", speedup, speedup < 3 ? 2 : speedup < 20 ? 1 : 0);
}

std::vector<const Repair::Method*> measured_methods(const Repair& repair) {
  std::vector<const Repair::Method*> measured;
  for (const Repair::Method& method : repair.methods) {
    if (method.race || method.peak) measured.push_back(&method);
  }
  return measured;
}

std::vector<Race> races_of(const Repair& repair) {
  std::vector<Race> races;
  for (const Repair::Method& method : repair.methods) {
    if (method.race) races.push_back(*method.race);
  }
  return races;
}

std::string speedups_of(const Repair& repair) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::pair<double, std::string>> speedups;
  for (const Repair::Method& method : repair.methods) {
    if (method.race) speedups.emplace_back(method.race->speedup.median, method.name);
  }
  std::ranges::sort(speedups, std::greater());
  std::string text = format_speedup(speedups.at(0).first);
  if (speedups.size() > kMostNamed) {
    text = fmt::format("in its {} methods, {} to {}", speedups.size(),
                       format_speedup(speedups.back().first), text);
  } else if (speedups.size() > 1) {
    std::vector<std::string> parts;
    parts.reserve(speedups.size());
    for (const auto& [speedup, name] : speedups)
      parts.push_back(fmt::format("{} {}", name, format_speedup(speedup)));
    text = join({parts.begin(), parts.end() - 1}, ", ") + " and " + parts.back();
  }
  return text +
         (repair.check.is_whole ? " as fast" : " as fast between the ops that cannot run here");
}

std::string new_backend_warning(const Repair& repair) {
  if (repair.needs.backends.empty()) return "";
  return "The old file did not use XNNPACK, and the new one does. Your app must link ExecuTorch's "
         "XNNPACK backend to load it.";
}

std::vector<std::string> notes_of(const Repair& repair) {
  std::vector<std::string> notes;
  for (const Repair::LeftOut& entry : repair.left_out) {
    const bool names_method = repair.methods.size() > 1 && !entry.method.empty();
    notes.push_back(fmt::format("The pass {} was left out{}. With it, {}{}.", entry.pass,
                                names_method ? " of " + entry.method : "",
                                entry.reason == "check" ? "the check failed: " : "", entry.cause));
  }
  std::ranges::move(check_notes(repair.check), std::back_inserter(notes));
  notes.insert(notes.end(), repair.notes.begin(), repair.notes.end());
  if (!repair.unconfined.empty()) notes.push_back(unconfined_sentence(repair.unconfined));
  return notes;
}

}  // namespace modelwhy
