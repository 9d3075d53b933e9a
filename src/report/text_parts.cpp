#include "report/text_parts.h"

#include <fmt/format.h>

#include "base/text.h"
#include "report/measurement_text.h"

namespace modelwhy {

void write_overview(Page& page, const Overview& overview, const std::string& label) {
  const std::string delegates =
      overview.delegates.empty() ? "" : " with " + join(overview.delegates, " and ");
  page.paragraph(fmt::format("{}{}: {}{}, {}{}{}", label, overview.path, overview.format, delegates,
                             format_bytes(static_cast<double>(overview.file_bytes)),
                             overview.signature.empty() ? "" : ", ", overview.signature));
  if (overview.methods.size() > 1)
    page.paragraph(fmt::format("Methods (--method): {}", join(overview.methods, ", ")),
                   Page::Style::Faint);
  write_remarks(page, overview);
}

void write_remarks(Page& page, const Overview& overview) {
  for (const std::string& warning : overview.warnings)
    page.paragraph("Warning: " + warning, Page::Style::Warning);
  if (!overview.unconfined.empty())
    page.paragraph(unconfined_sentence(overview.unconfined), Page::Style::Warning);
  if (overview.size) page.paragraph(sentence_on(*overview.size), Page::Style::Faint);
  for (const std::string& remark : overview.remarks) page.paragraph(remark, Page::Style::Faint);
}

std::string shapes_of(const OpRow& row) {
  const auto abridged = [](std::vector<std::string> types) {
    constexpr size_t kMost = 2;
    if (types.size() > kMost) {
      types.resize(kMost);
      types.emplace_back("..");
    }
    return join(types, ", ");
  };
  if (row.outputs.empty()) return abridged(row.inputs);
  return fmt::format("{}{}-> {}", abridged(row.inputs), row.inputs.empty() ? "" : " ",
                     abridged(row.outputs));
}

void write_groups(Page& page, const OpTable& table, const std::string& by, size_t most) {
  std::vector<OpGroup> groups = group_ops(table, by);
  if (groups.size() > most) {
    OpGroup others{fmt::format("({} more)", groups.size() - most + 1)};
    for (; groups.size() >= most; groups.pop_back()) others += groups.back();
    groups.push_back(others);
  }
  std::vector<std::vector<std::string>> rows;
  rows.reserve(groups.size() + 1);
  const bool has_work = table.has_work();
  const bool has_shares = table.has_shares();
  for (const OpGroup& group : groups) {
    rows.push_back(
        {group.name, std::to_string(group.count), table.has_times() ? format_ms(group.time_ms) : "",
         has_shares ? format_share(group.share) : "", has_work ? format_count(group.flops) : "",
         has_work ? format_bytes(group.bytes) : ""});
  }
  for (const OpGroup& rest : rest_groups(table))
    rows.push_back({rest.name, "", format_ms(rest.time_ms), format_share(rest.share)});
  page.table({by == "repeat" ? "all instances" : by, "ops", table.planning ? "estimate" : "time",
              "share", "flops", "bytes"},
             rows, "lrrrrr");
}

}  // namespace modelwhy
