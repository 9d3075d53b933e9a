#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace modelwhy {

void write_profile(Page& page, const Profile& profile) {
  constexpr size_t kMostRows = 12;
  const Measurement& measured = profile.measurement;
  write_overview(page, profile.overview);
  page.line(fmt::format("Measured on this machine, {}; a phone's times will differ",
                        count_of(measured.threads, "thread")));
  page.blank();
  page.table({},
             {{"load", format_ms(measured.load_ms)},
              {"first call", format_ms(measured.first_call_ms)},
              {"later calls", format_ms(measured.call_ms.median),
               fmt::format("median of {}; 80% took {} to {}", measured.calls,
                           format_ms(measured.call_ms.low), format_ms(measured.call_ms.high))}},
             "lrl");
  page.blank();
  page.paragraph(fmt::format("Where a call goes, from traced calls of {} scaled to that median:",
                             format_ms(measured.traced_call_ms)));
  write_groups(page, profile.ops, "device", kMostRows);
  page.blank();
  write_groups(page, profile.ops, "type", kMostRows);

  std::vector<OpRow> costliest = profile.ops.rows;
  std::ranges::stable_sort(costliest, std::greater(), &OpRow::time_ms);
  costliest.resize(std::min(costliest.size(), kMostRows));
  std::vector<std::vector<std::string>> rows;
  rows.reserve(costliest.size());
  for (const OpRow& row : costliest) {
    rows.push_back({std::to_string(row.index), row.type, format_ms(row.time_ms.value_or(0)),
                    format_share(row.share.value_or(0)), shapes_of(row)});
  }
  page.blank();
  page.table({"#", "costliest ops", "time", "share", "shapes"}, rows, "rlrrl");
}

}  // namespace modelwhy
