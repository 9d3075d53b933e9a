#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/measurement_text.h"
#include "report/text.h"
#include "report/whole_words.h"

namespace modelwhy {
namespace {

void write_timings(Page& page, const Profile& profile) {
  constexpr size_t kMostRows = 12;
  const Measurement& measured = profile.measurement;
  page.paragraph(origin_of(measured) + "; a phone's times will differ");
  page.blank();
  page.table({},
             {{"load", format_ms(measured.load_ms.value_or(0))},
              {"first call", format_ms(measured.first_call_ms.value_or(0))},
              {"later calls", format_ms(measured.call_ms.median),
               fmt::format("median of {}; 80% took {} to {}", measured.calls,
                           format_ms(measured.call_ms.low), format_ms(measured.call_ms.high))}},
             "lrl");
  if (!measured.variants.empty()) {
    page.blank();
    write_variants(page, measured.variants);
  }
  write_findings(page, profile.findings, profile.ops);
  page.blank();
  if (profile.roofline) write_roofline(page, measured, *profile.roofline);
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
                    format_share(row.share.value_or(0)),
                    row.least_ms > 0 ? format_times(row.time_ms.value_or(0) / *row.least_ms) : "",
                    shapes_of(row)});
  }
  page.blank();
  page.table({"#", "costliest ops", "time", "share", "over limit", "shapes"}, rows, "rlrrrl");
}

}  // namespace

void write_profile(Page& page, const Whole<Profile>& whole) {
  write_each_method(page, whole, [&](const Profile& method) { write_timings(page, method); });
}

}  // namespace modelwhy
