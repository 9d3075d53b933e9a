#include "report/digest.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "report/digest_parts.h"
#include "report/measurement_text.h"
#include "tasks/explain.h"
#include "tasks/profile.h"

namespace modelwhy {
namespace {

using Chart = Digest::Chart;

Chart chart_by(const OpTable& ops, const std::string& key) {
  std::vector<OpGroup> groups = group_ops(ops, key);
  if (groups.size() > kMostChartRows) {
    OpGroup others{fmt::format("({} more)", groups.size() - kMostChartRows + 1)};
    for (; groups.size() >= kMostChartRows; groups.pop_back()) others += groups.back();
    groups.push_back(others);
  }
  const bool has_shares = ops.has_shares();
  Chart chart{fmt::format("{} by {}", has_shares ? "Time" : "Ops", key), word_for(ops.basis), key};
  for (const OpGroup& group : groups) {
    const auto ms = ops.has_times() ? std::optional(group.time_ms) : std::nullopt;
    const std::string cost = has_shares ? ", " + time_and_share(ms, group.share) : "";
    chart.rows.push_back({group.name,
                          {has_shares ? group.share : static_cast<double>(group.count)},
                          {count_of(group.count, "op") + cost}});
  }
  for (const OpGroup& rest : rest_groups(ops))
    chart.rows.push_back({rest.name, {rest.share}, {time_and_share(rest.time_ms, rest.share)}});
  return chart;
}

void add_roofline(Digest& digest, const Measurement& measured, const Roofline& roofline) {
  Page page({});
  write_roofline(page, measured, roofline);
  if (page.text().empty()) return;
  const double call_ms = measured.call_ms.median;
  digest.charts.push_back(
      {.title = "Distance from the machine's limit",
       .rows = {{"a call", {call_ms}, {format_ms(call_ms) + ", measured"}},
                {"the limit", {roofline.least_ms}, {format_ms(roofline.least_ms) + ", predicted"}}},
       .caption = join(split(page.text(), '\n'), " ")});
}

void add_times(Digest& digest, const Overview& overview, const OpTable& ops,
               const Measurement* measured) {
  const auto add = [&](const std::string& name, std::optional<double> ms, Basis basis) {
    if (ms) digest.figures.push_back({name, {format_ms(*ms)}, word_for(basis)});
  };
  const auto& device = overview.device_times;
  if (measured != nullptr) {
    digest.context.push_back(origin_of(*measured) + (measured->recorded_in.empty()
                                                         ? ". A phone's times will differ."
                                                         : "."));
    add("Call", measured->call_ms.median, Basis::Measured);
    add("First call", measured->first_call_ms, Basis::Measured);
    add("Load", measured->load_ms, Basis::Measured);
  } else if (device && device->call_ms) {
    add("Call", device->call_ms->median, Basis::Measured);
  } else if (ops.has_times()) {
    add(ops.planning ? "All ops" : "Call", ops.total_ms, ops.basis);
  }
  if (!device) return;
  digest.context.push_back(fmt::format("Measured on {}.", device->machine));
  add("Compile", device->compile_ms, Basis::Measured);
  add("First load", device->first_load_ms, Basis::Measured);
  add("Cached load", device->cached_load_ms, Basis::Measured);
}

Digest digest_of_ops(const Overview& overview, const OpTable& ops, const Measurement* measured) {
  Digest digest{.title = file_name_of(overview.path),
                .charts = {chart_by(ops, "type"), chart_by(ops, "device")},
                .sides = {{&overview, &ops}}};
  add_context(digest, digest.sides[0]);
  add_times(digest, overview, ops, measured);
  digest.figures.push_back({"Ops", {std::to_string(ops.rows.size())}});
  if (ops.planning) {
    digest.figures.push_back(
        {"Device switches", {std::to_string(ops.planning->switches.size())}, word_for(ops.basis)});
  }
  digest.figures.push_back({"File", {format_bytes(static_cast<double>(overview.file_bytes))}});
  const std::vector<OpGroup> types = group_ops(ops, "type");
  digest.verdict = count_of(ops.rows.size(), "op") + ".";
  if (ops.has_shares()) {
    digest.verdict =
        fmt::format("{} of each call goes to {} ({}).", format_share(types[0].share),
                    count_of(types[0].count, types[0].name + " op"), name_of(ops.basis));
  }
  return digest;
}

std::string basis_of(const OpTable& ops) {
  if (ops.basis == Basis::Measured) return "";
  if (ops.basis == Basis::Planned) return " Devices and costs are as Core ML planned them.";
  if (!ops.planning) return " Ops' times are predicted from the graph, and good only for ranking.";
  return fmt::format(
      " Devices and costs are predicted from the file for {}, with an {}'s constants.",
      join(ops.planning->units, ", "), ops.planning->chip);
}

}  // namespace

std::string file_name_of(const std::string& path) {
  return std::filesystem::path(path.substr(0, path.find_last_not_of('/') + 1)).filename();
}

std::string word_for(Basis basis) { return std::string(name_of(basis)); }

std::string time_and_share(std::optional<double> ms, double share) {
  return (ms ? format_ms(*ms) + ", " : "") + format_share(share);
}

const OpTable& ops_of(const Digest::Entry& entry, const Digest& digest) {
  static const OpTable kNone;
  return digest.sides.empty() ? kNone : *digest.sides.at(entry.side).ops;
}

Digest::Table without_empty_columns(Digest::Table table) {
  for (auto column = std::ssize(table.header); column-- > 0;) {
    if (!std::ranges::all_of(table.rows, [&](const auto& row) { return row[column].empty(); }))
      continue;
    table.header.erase(table.header.begin() + column);
    table.alignment.erase(column, 1);
    for (std::vector<std::string>& row : table.rows) row.erase(row.begin() + column);
  }
  return table;
}

std::string cost_of(const Finding& finding, const OpTable& ops) {
  if (!finding.share) return "";
  return fmt::format("{} of a call, {}",
                     time_and_share(ops.planning ? std::nullopt : finding.time_ms, *finding.share),
                     name_of(ops.basis));
}

void add_context(Digest& digest, const Side& side) {
  const Overview& overview = *side.overview;
  digest.context.push_back(
      fmt::format("{}{} ({}{}{}{}{}).{}", side.label.empty() ? "" : side.label + ": ",
                  overview.path, overview.format, overview.delegates.empty() ? "" : " with ",
                  join(overview.delegates, " and "), overview.signature.empty() ? "" : ", ",
                  overview.signature, side.ops != nullptr ? basis_of(*side.ops) : ""));
  if (overview.size) digest.context.push_back(sentence_on(*overview.size));
  for (const std::string& remark : overview.remarks) digest.context.push_back(remark);
  for (const std::string& warning : overview.warnings)
    digest.notes.push_back("Warning: " + warning);
  if (!overview.unconfined.empty())
    digest.notes.push_back((side.label.empty() ? "" : side.label + ": ") +
                           unconfined_sentence(overview.unconfined));
}

Digest digest_of(const Explanation& explanation) {
  const auto& measured = explanation.measurement;
  Digest digest =
      digest_of_ops(explanation.overview, explanation.ops, measured ? &*measured : nullptr);
  digest.verdict = explanation.summary;
  for (const Finding& finding : explanation.findings) digest.findings.push_back({&finding});
  if (!explanation.not_run.empty()) digest.notes.push_back("Not run: " + explanation.not_run);
  if (measured && explanation.roofline) add_roofline(digest, *measured, *explanation.roofline);
  return digest;
}

Digest digest_of(const OpListing& listing) {
  return digest_of_ops(listing.overview, listing.ops,
                       listing.measurement ? &*listing.measurement : nullptr);
}

Digest digest_of(const Profile& profile) {
  Digest digest = digest_of_ops(profile.overview, profile.ops, &profile.measurement);
  for (const Finding& finding : profile.findings) digest.findings.push_back({&finding});
  if (profile.roofline) add_roofline(digest, profile.measurement, *profile.roofline);
  return digest;
}

}  // namespace modelwhy
