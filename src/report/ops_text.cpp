#include <fmt/core.h>

#include "base/text.h"
#include "report/text.h"
#include "report/text_parts.h"

namespace modelwhy {

void write_ops(Page& page, const OpListing& listing, const std::string& by) {
  write_overview(page, listing.overview);
  page.line(fmt::format("{}; times are {}", count_of(listing.ops.rows.size(), "op"),
                        name_of(listing.ops.basis)));
  page.blank();
  if (!by.empty()) return write_groups(page, listing.ops, by, SIZE_MAX);
  std::vector<std::vector<std::string>> rows;
  rows.reserve(listing.ops.rows.size());
  for (const OpRow& row : listing.ops.rows) {
    rows.push_back({std::to_string(row.index), row.type, row.device,
                    row.time_ms ? format_ms(*row.time_ms) : "",
                    row.share ? format_share(*row.share) : "", format_count(row.flops),
                    format_bytes(row.bytes), shapes_of(row), row.reason});
  }
  page.table({"#", "type", "device", "time", "share", "flops", "bytes", "shapes", "why there"},
             rows, "rllrrrrll");
  page.blank();
  write_groups(page, listing.ops, "device", SIZE_MAX);
}

}  // namespace modelwhy
