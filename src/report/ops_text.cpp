#include <fmt/format.h>

#include <filesystem>

#include "base/text.h"
#include "report/measurement_text.h"
#include "report/planning_text.h"
#include "report/text.h"
#include "report/whole_words.h"

namespace modelwhy {
namespace {

// Core ML's estimates are not timings, so its rows give only shares.
std::vector<std::string> cells_of(const OpRow& row, bool is_planned) {
  const std::string shapes = shapes_of(row);
  return {std::to_string(row.index),
          std::string(2 * static_cast<size_t>(row.depth), ' ') + row.type,
          row.device,
          is_planned ? join(row.supported, ",") : "",
          row.time_ms && !is_planned ? format_ms(*row.time_ms) : "",
          !row.share   ? ""
          : is_planned ? fmt::format("{:.2f}%", *row.share * 100)
                       : format_share(*row.share),
          row.has_work ? format_count(row.flops) : "",
          row.has_work ? format_bytes(row.bytes) : "",
          shapes.empty() && row.type == "unknown" ? row.name : shapes,
          row.source.empty() ? "" : row.module,
          std::filesystem::path(row.source).filename(),
          row.disagreement.empty() ? row.reason
                                   : fmt::format("{}{}({})", row.reason,
                                                 row.reason.empty() ? "" : " ", row.disagreement)};
}

void write_listing(Page& page, const OpListing& listing, const std::string& by) {
  const OpTable& ops = listing.ops;
  if (listing.measurement) write_measurement(page, *listing.measurement);
  if (ops.planning) {
    write_planning(page, listing.overview, ops, *ops.planning);
  } else {
    page.line(fmt::format("{}; times are {}", count_of(ops.rows.size(), "op"), name_of(ops.basis)));
  }
  page.blank();
  if (by == "module" && group_ops(ops, "repeat").size() < group_ops(ops, by).size()) {
    write_groups(page, ops, "repeat", SIZE_MAX);
    page.blank();
  }
  if (!by.empty()) return write_groups(page, ops, by, SIZE_MAX);
  std::vector<std::vector<std::string>> rows;
  rows.reserve(ops.rows.size());
  for (const OpRow& row : ops.rows) rows.push_back(cells_of(row, ops.planning.has_value()));
  page.table({"#", "type", "device", "supported", "time", "share", "flops", "bytes", "shapes",
              "module", "source", "why there"},
             rows, "rlllrrrrllll");
  page.blank();
  write_groups(page, ops, "device", SIZE_MAX);
  if (ops.planning) write_plan_totals(page, ops, *ops.planning);
}

}  // namespace

void write_ops(Page& page, const Whole<OpListing>& whole, const std::string& by) {
  write_each_method(page, whole, [&](const OpListing& method) { write_listing(page, method, by); });
}

}  // namespace modelwhy
