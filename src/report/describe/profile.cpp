#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/describe/describe.h"
#include "report/describe/findings.h"
#include "report/describe/generation.h"
#include "report/describe/subject.h"
#include "report/describe/timings.h"

namespace modelwhy {
namespace {

Table table_of_settings(const std::vector<Variant>& variants) {
  Table table{.title = "Settings",
              .header = {"threads", "file", "weight cache", "load", "first call", "later calls",
                         "ratio", "peak memory"},
              .alignment = "rllrrrrr"};
  for (const auto& [setting, load_ms, first_call_ms, call_ms, ratio, peak_bytes] : variants) {
    table.rows.push_back({std::to_string(setting.threads), setting.is_mapped ? "map" : "read",
                          setting.caches_weights ? "on" : "off", format_ms(load_ms),
                          format_ms(first_call_ms), format_ms(call_ms.median),
                          fmt::format("{:.2f}", ratio), format_bytes(peak_bytes)});
  }
  return table;
}

Table table_of_costliest(const OpTable& ops) {
  std::vector<OpRow> rows = ops.rows;
  std::ranges::stable_sort(rows, std::greater(), &OpRow::time_ms);
  rows.resize(std::min(rows.size(), kMostTableRows));
  Table table{.header = {"#", "costliest ops", "time", "share", "over limit", "shapes"},
              .alignment = "rlrrrl"};
  for (const OpRow& row : rows) {
    const double ms = row.time_ms.value_or(0);
    table.rows.push_back(
        {std::to_string(row.index), row.type, format_ms(ms), format_share(row.share.value_or(0)),
         row.least_ms > 0 ? format_times(ms / *row.least_ms) : "", shapes_of(row)});
  }
  return table;
}

void add_profile(const Profile& profile, Description& part) {
  const Measurement& measured = profile.measurement;
  add_method(part, profile.overview, profile.ops, &measured);
  part.verdict.text =
      fmt::format("A call takes {}. That is the median of {}; 80% of them took {} to {}.",
                  format_ms(measured.call_ms.median), count_of(measured.calls, "call"),
                  format_ms(measured.call_ms.low), format_ms(measured.call_ms.high));
  Blocks& body = part.body;
  add_generation(body, profile.generation);
  if (!measured.variants.empty()) body.add(table_of_settings(measured.variants));
  for (const Finding& finding : profile.findings) body.add(card_of(finding, profile.ops));
  if (profile.roofline) add_roofline(body, measured, *profile.roofline);
  body.say_apart(fmt::format("The ops' times are from traced calls of {}, scaled to that median.",
                             format_ms(measured.traced_call_ms)));
  add_totals(body, profile.ops, kMostTableRows, kEverywhere);
  body.add(table_of_costliest(profile.ops), kOffPage);
}

}  // namespace

Description describe(const Whole<Profile>& whole) {
  Description description = describe_methods(whole, add_profile);
  add_method_table(description, whole);
  if (whole.methods[0].measurement.machine.empty())
    description.closing.say("A phone's times will differ.", Tone::Faint);
  return description;
}

}  // namespace modelwhy
