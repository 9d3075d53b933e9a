#include "report/describe/memory_fit.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace modelwhy {
namespace {

std::string note_on_limit(const MemoryFit& fit) {
  const auto bytes = [](int64_t count) { return format_bytes(static_cast<double>(count)); };
  constexpr double kNotablySlower = 1.01;
  return fmt::format(
      "It fits in {}: its peak is {}, as {}, with {} for the caller's copies of the results and "
      "its "
      "bindings.{}",
      bytes(fit.limit_bytes), bytes(fit.peak_bytes), name_of(fit.basis), bytes(fit.caller_bytes),
      fit.slowdown < kNotablySlower
          ? ""
          : fmt::format(" Without the limit, a call is predicted to take {} less time.",
                        format_share(1 - 1 / fit.slowdown)));
}

}  // namespace

Table table_of_bands(const Repair& repair) {
  Table table{.title = "Bands",
              .header = {"method", "in bands from", "ops", "axis", "bands", "rows in each"},
              .alignment = "llrrrr"};
  for (const BandedRun& run : repair.bands) {
    table.rows.push_back({repair.methods.size() > 1 ? run.method : "", run.tensor,
                          std::to_string(run.ops), std::to_string(run.axis),
                          std::to_string(run.bands), std::to_string(run.rows)});
  }
  return table;
}

std::vector<std::string> notes_on_memory(const Repair& repair) {
  std::vector<std::string> notes;
  if (repair.memory) notes.push_back(note_on_limit(*repair.memory));
  for (const auto& [method, what, before, after] : repair.bounds) {
    notes.push_back(fmt::format(
        "The {} of {} is now at most {}, and was {}. The runtime refuses a call that needs more.",
        what, method, fmt::join(after, "x"), fmt::join(before, "x")));
  }
  return notes;
}

}  // namespace modelwhy
