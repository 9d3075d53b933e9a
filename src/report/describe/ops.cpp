#include <fmt/format.h>

#include "base/text.h"
#include "report/describe/describe.h"
#include "report/describe/subject.h"
#include "report/describe/timings.h"

namespace modelwhy {
namespace {

// Core ML's estimates are not timings, so its rows give only shares.
Lines cells_of(const OpRow& row, bool is_planned) {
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
          row.layout,
          row.source.empty() ? "" : row.module,
          row.source.empty() ? "" : file_name_of(row.source),
          row.disagreement.empty() ? row.reason
                                   : fmt::format("{}{}({})", row.reason,
                                                 row.reason.empty() ? "" : " ", row.disagreement)};
}

Table table_of_ops(const OpTable& ops) {
  Table table{.header = {"#", "type", "device", "supported", "time", "share", "flops", "bytes",
                         "shapes", "layout", "module", "source", "why there"},
              .alignment = "rlllrrrrlllll"};
  table.rows.reserve(ops.rows.size());
  for (const OpRow& row : ops.rows) table.rows.push_back(cells_of(row, ops.planning.has_value()));
  return table;
}

void add_listing(Blocks& blocks, const OpTable& ops, const std::string& by) {
  if (by == "module" && group_ops(ops, "repeat").size() < group_ops(ops, by).size())
    blocks.add(groups_table(ops, "repeat", SIZE_MAX));
  if (!by.empty()) return blocks.add(groups_table(ops, by, SIZE_MAX));
  blocks.add(table_of_ops(ops), kInText);
  add_totals(blocks, ops, kMostTableRows, kEverywhere);
  if (ops.planning) add_plan_lists(blocks, ops);
}

}  // namespace

Description describe(const Whole<OpListing>& whole, const std::string& by) {
  Description description = describe_methods(whole, [&](const OpListing& method, auto& part) {
    add_method(part, method.overview, method.ops,
               method.measurement ? &*method.measurement : nullptr);
    part.verdict.text = costliest_type_in(method.ops);
    add_listing(part.body, method.ops, by);
  });
  add_method_table(description, whole);
  return description;
}

}  // namespace modelwhy
