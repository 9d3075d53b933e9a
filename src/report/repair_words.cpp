#include "report/repair_words.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/digest_parts.h"
#include "report/measurement_text.h"
#include "report/ratio_words.h"
#include "report/repair_check.h"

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

std::string times_text(const TimeChange& change) {
  const auto [before, after] = repair_times(change);
  return before + " -> " + after;
}

}  // namespace

std::string unchanged_sentence(const Repair& repair, const std::string& output) {
  return fmt::format("Nothing gained: {}. {} is an unchanged copy.", repair.unchanged_because,
                     output);
}

std::string format_speedup(const TimeChange& change) {
  return format_factor(1 / change.ratio.value_or(1)) + "x";
}

std::string speedup_interval(const TimeChange& change) {
  return format_interval(change.interval.value_or(Ratio()).inverse());
}

std::array<std::string, 2> repair_times(const TimeChange& change) {
  return times_that_agree(change.call_ms.value_or(std::array<double, 2>()),
                          [](double ratio) { return format_factor(1 / ratio); });
}

std::string load_change(const Race& race) {
  std::string text =
      format_ms(race.entries[0].load_ms) + " -> " + format_ms(race.entries[1].load_ms);
  if (const auto calls = calls_to_repay_load(race))
    text += fmt::format(", repaid after {}", count_of(*calls, "call"));
  return text;
}

std::vector<const Repair::Method*> measured_methods(const Repair& repair) {
  std::vector<const Repair::Method*> measured;
  for (const Repair::Method& method : repair.methods) {
    const bool is_shown = !repair.is_narrowed || method.name == repair.main_method;
    if (repair.is_rebuilt && is_shown && (method.race || method.peak)) measured.push_back(&method);
  }
  return measured;
}

Digest::Table repaired_methods(const Repair& repair) {
  const std::vector<const Repair::Method*> methods = measured_methods(repair);
  if (methods.size() < 2) return {};
  Digest::Table table{
      .title = "Methods",
      .header = {"method", "calls", "speedup", "interval", "call", "peak memory", "load"},
      .alignment = "lrrllll"};
  const bool has_calls = repair.workload.is_known();
  for (const Repair::Method* method : methods) {
    const auto& [name, race, peak] = *method;
    table.rows.push_back({name, has_calls ? std::to_string(repair.workload.calls_of(name)) : "",
                          race ? format_speedup(race->change()) : "",
                          race ? speedup_interval(race->change()) : "",
                          race ? times_text(race->change()) : "",
                          peak ? join(bytes_of(peak->before, peak->after), " -> ") : "",
                          race ? load_change(*race) : ""});
  }
  if (!has_calls && methods[0]->race) {
    table.caption =
        fmt::format("For the gain in all, say how often each is called: --calls {}=1,{}=20",
                    methods[0]->name, methods[1]->name);
  }
  return table;
}

std::string gain_of(const Repair& repair) {
  std::vector<Gain> gains;
  int threads = 0;
  for (const Repair::Method* method : measured_methods(repair)) {
    if (!method->race) continue;
    gains.emplace_back(method->name, method->race->change());
    threads = method->race->threads;
  }
  if (gains.empty()) return "";
  const std::string as_fast =
      repair.check.is_whole ? "as fast" : "as fast between the ops that cannot run here";
  const std::string where = "on this machine with " + count_of(threads, "thread");
  const bool has_total = repair.total.ratio && gains.size() > 1;
  if (gains.size() > 1 && !has_total)
    return fmt::format("{} {} ({})", speedups_of(gains), as_fast, where);
  const TimeChange& change = has_total ? repair.total : gains[0].second;
  const std::string subject = has_total ? "your calls are "
                              : repair.is_narrowed && repair.methods.size() > 1
                                  ? gains[0].first + " is "
                                  : "";
  return fmt::format("{}{} {} (interval {}; {}, {})", subject, format_speedup(change), as_fast,
                     speedup_interval(change), times_text(change), where);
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
  if (repair.is_rebuilt && repair.is_narrowed && repair.methods.size() > 1)
    notes.emplace_back("The other methods were repaired and checked too; --method hides them.");
  std::ranges::move(check_notes(repair.check), std::back_inserter(notes));
  notes.insert(notes.end(), repair.notes.begin(), repair.notes.end());
  if (!repair.unconfined.empty()) notes.push_back(unconfined_sentence(repair.unconfined));
  return notes;
}

}  // namespace modelwhy
