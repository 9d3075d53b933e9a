#include "report/describe/repair_words.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "profile/device_report.h"
#include "report/describe/choices.h"
#include "report/describe/memory_fit.h"
#include "report/describe/precisions.h"
#include "report/describe/ratios.h"
#include "report/describe/subject.h"

namespace modelwhy {
namespace {

using Gain = std::pair<std::string, TimeChange>;

// "encode 6.1x and forward 1.00x"
std::string speedups_of(std::vector<Gain> gains) {
  constexpr size_t kMostNamed = 3;
  std::ranges::sort(gains, {}, [](const Gain& gain) { return gain.second.ratio; });
  if (gains.size() > kMostNamed) {
    return fmt::format("in its {} methods, {} to {}", gains.size(),
                       format_speedup(gains.back().second), format_speedup(gains[0].second));
  }
  std::vector<std::string> parts;
  parts.reserve(gains.size());
  for (const auto& [name, change] : gains) parts.push_back(name + " " + format_speedup(change));
  return join({parts.begin(), parts.end() - 1}, ", ") + " and " + parts.back();
}

// Empty if nothing was timed.
std::string gain_of(const Repair& repair) {
  std::vector<Gain> gains;
  int threads = 0;
  for (const Repair::Method* method : measured_methods(repair)) {
    if (!method->timing) continue;
    gains.emplace_back(method->name, method->timing->change());
    threads = method->timing->threads;
  }
  if (gains.empty()) return "";
  const std::string as_fast =
      repair.check.is_whole ? "as fast" : "as fast between the ops that cannot run here";
  const std::string where = on_machine(repair.machine) + " with " + count_of(threads, "thread");
  const bool has_total = repair.total.ratio && gains.size() > 1;
  if (gains.size() > 1 && !has_total)
    return fmt::format("{} {}, {}", speedups_of(gains), as_fast, where);
  const TimeChange& change = has_total ? repair.total : gains[0].second;
  const std::string subject = has_total ? "your calls are "
                              : repair.is_narrowed && repair.methods.size() > 1
                                  ? gains[0].first + " is "
                                  : "";
  return fmt::format("{}{} {} (interval {}), {}", subject, format_speedup(change), as_fast,
                     speedup_interval(change), where);
}

Lines unproved_notes(const Verification& check) {
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> groups;
  for (const Verification::Unproved& unproved : check.unproved)
    groups[{unproved.method, unproved.held}].push_back(unproved.output);
  Lines notes;
  for (const auto& [kind, outputs] : groups) {
    notes.push_back(fmt::format(
        "Output{} {} of {} held only {} in both files, which proves nothing. Give real "
        "inputs with --inputs.",
        outputs.size() > 1 ? "s" : "", fmt::join(outputs, ", "), kind.first, kind.second));
  }
  return notes;
}

std::string gain_on_mac(const CoreMLRepair& coreml) {
  const CoreMLRepair::Trial& old = coreml.original.value();
  const CoreMLRepair::Trial& kept =
      *std::ranges::find(coreml.trials, true, &CoreMLRepair::Trial::is_kept);
  const std::string where = on_machine(coreml.machine);
  if (!kept.problem.empty()) return fmt::format("{}, it {}", where, kept.problem);
  if (!old.problem.empty())
    return fmt::format("it runs {}, where the old file {}", where, old.problem);
  return fmt::format("a call went from {} to {} and the first load from {} to {}, {}",
                     format_ms(old.call_ms), format_ms(kept.call_ms), format_ms(old.first_load_ms),
                     format_ms(kept.first_load_ms), where);
}

}  // namespace

std::string repair_verdict(const Repair& repair) {
  if (!repair.changed)
    return fmt::format("Nothing gained: {}. {} is an unchanged copy.", repair.unchanged_because,
                       repair.output);
  const bool was_on_mac = repair.coreml && repair.coreml->original;
  const std::string gain = was_on_mac ? gain_on_mac(*repair.coreml) : gain_of(repair);
  return fmt::format("Wrote {}{}{}", repair.output,
                     !gain.empty()                                     ? ": " + gain
                     : repair.coreml && !repair.coreml->trials.empty() ? ", as tuned on this Mac"
                                                                       : "; not timed",
                     repair.precisions ? accuracy_clause(*repair.precisions) : ".");
}

std::string format_speedup(const TimeChange& change) {
  return format_factor(1 / change.ratio.value_or(1)) + "x";
}

std::string speedup_interval(const TimeChange& change) {
  return format_interval(change.interval.value_or(Ratio()).inverse());
}

Lines repair_times(const TimeChange& change) {
  const auto [before, after] =
      times_that_agree(change.call_ms.value_or(std::array<double, 2>()),
                       [](double ratio) { return format_factor(1 / ratio); });
  return {before, after};
}

std::string check_summary(const Verification& check) {
  std::string text =
      fmt::format("largest error {:.1e}, over {} (limit {:.0e})", check.max_error.value_or(0),
                  count_of(check.calls, "call"), check.tolerance);
  if (check.refused_calls > 0)
    text += fmt::format("; the old file refused {} more", check.refused_calls);
  if (check.timed_out_calls > 0)
    text += fmt::format("; {} of the old file timed out", count_of(check.timed_out_calls, "call"));
  return text;
}

std::vector<const Repair::Method*> measured_methods(const Repair& repair) {
  std::vector<const Repair::Method*> measured;
  for (const Repair::Method& method : repair.methods) {
    const bool is_shown = !repair.is_narrowed || method.name == repair.main_method;
    if (repair.is_rebuilt && is_shown && (method.timing || method.peak))
      measured.push_back(&method);
  }
  return measured;
}

std::vector<std::string> notes_of(const Repair& repair) {
  std::vector<std::string> notes = notes_on_memory(repair);
  std::ranges::move(notes_on_choices(repair), std::back_inserter(notes));
  for (const Repair::LeftOut& entry : repair.left_out) {
    const bool names_method = repair.methods.size() > 1 && !entry.method.empty();
    notes.push_back(fmt::format("The pass {} was left out{}{}. With it, {}{}.", entry.pass,
                                names_method ? " of " + entry.method : "",
                                entry.ops.empty() ? "" : " for " + join(entry.ops, " and "),
                                entry.reason == "check" ? "the check failed: " : "", entry.cause));
  }
  for (const passes::RefusedOps& ops : repair.declined) {
    if (repair.is_narrowed && ops.method != repair.main_method) continue;
    notes.push_back(fmt::format("Left as it was{}: {}.",
                                repair.methods.size() > 1 ? " in " + ops.method : "",
                                ops.describe()));
  }
  for (const std::string& fault : repair.faults)
    notes.push_back(
        fmt::format("A pass failed and left an op alone, which is a bug to report: {}.", fault));
  if (repair.is_rebuilt && repair.is_narrowed && repair.methods.size() > 1)
    notes.emplace_back("The other methods were repaired and checked too; --method hides them.");
  notes.insert(notes.end(), repair.check.notes.begin(), repair.check.notes.end());
  std::ranges::move(unproved_notes(repair.check), std::back_inserter(notes));
  notes.insert(notes.end(), repair.notes.begin(), repair.notes.end());
  if (!repair.unconfined.empty()) notes.push_back(unconfined_sentence(repair.unconfined));
  return notes;
}

}  // namespace modelwhy
