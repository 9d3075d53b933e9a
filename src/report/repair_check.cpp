#include "report/repair_check.h"

#include <fmt/ranges.h>

#include <map>

#include "base/text.h"

namespace modelwhy {

std::string check_summary(const CheckReport& check) {
  std::string text =
      fmt::format("largest error {:.1e}, over {} (limit {:.0e})", check.max_error.value_or(0),
                  count_of(check.calls, "call"), check.tolerance);
  if (check.refused_calls > 0)
    text += fmt::format("; the old file refused {} more", check.refused_calls);
  if (check.timed_out_calls > 0)
    text += fmt::format("; {} of the old file timed out", count_of(check.timed_out_calls, "call"));
  return text;
}

std::vector<std::string> check_notes(const CheckReport& check) {
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> groups;
  for (const CheckReport::Unproved& unproved : check.unproved)
    groups[{unproved.method, unproved.held}].push_back(unproved.output);
  std::vector<std::string> notes = check.notes;
  for (const auto& [kind, outputs] : groups) {
    notes.push_back(fmt::format(
        "Output{} {} of {} held only {} in both files, which proves nothing. Give real "
        "inputs with --inputs.",
        outputs.size() > 1 ? "s" : "", fmt::join(outputs, ", "), kind.first, kind.second));
  }
  return notes;
}

Json check_fields(const CheckReport& check) {
  Json unproved = Json::array();
  for (const CheckReport::Unproved& one : check.unproved)
    unproved.push_back({{"method", one.method}, {"output", one.output}, {"held", one.held}});
  return {{"max_error", or_null(check.max_error)},
          {"tolerance", check.tolerance},
          {"checked_calls", check.calls},
          {"refused_calls", check.refused_calls},
          {"timed_out_calls", check.timed_out_calls},
          {"checked_whole", check.is_whole},
          {"unproved_outputs", unproved}};
}

}  // namespace modelwhy
