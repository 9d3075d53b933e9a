#include "tasks/op_changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/work.h"
#include "base/text.h"

namespace modelwhy {
namespace {

// Rewrites turn one sort of product, or of copy, into another.
std::string family_of(const OpRow& row) {
  if (is_matmul_or_conv(row.kind)) return "matmul/conv";
  if (row.kind >= Kind::Copy && row.kind <= Kind::View) return "movement";
  if (row.kind == Kind::Unary || row.kind == Kind::Binary) return "elementwise";
  return row.kind == Kind::Other ? row.type : std::string(name_of(row.kind));
}

std::string work_name(const OpRow& row, bool has_sizes) {
  if (!has_sizes) return family_of(row);
  if (is_matmul_or_conv(row.kind))
    return fmt::format("matmul/conv of {} flops", format_count(row.flops));
  return fmt::format("{} of {} elements", family_of(row), format_count(row.result_elements));
}

void add(const OpRow& row, OpGroup& group) {
  const std::vector<std::string> types = split(group.name, '+');
  if (std::ranges::count(types, row.type) == 0) group.name += (types.empty() ? "" : "+") + row.type;
  group += {"", 1, row.time_ms.value_or(0), row.share.value_or(0), row.flops, row.bytes};
}

}  // namespace

std::vector<OpChange> op_changes(const OpTable& before, const OpTable& after) {
  const bool is_same = std::ranges::equal(before.rows, after.rows, {}, &OpRow::type, &OpRow::type);
  const bool has_sizes = before.has_work() && after.has_work();
  std::map<std::string, OpChange> by_name;
  const auto sides = {std::pair(&before, &OpChange::before), std::pair(&after, &OpChange::after)};
  for (const auto& [table, side] : sides) {
    for (const OpRow& row : table->rows) {
      const std::string name = is_same ? fmt::format("#{}", row.index) : work_name(row, has_sizes);
      add(row, by_name.try_emplace(name, OpChange{name}).first->second.*side);
    }
  }
  for (const auto& [table, side] : sides) {
    for (const OpGroup& rest : rest_groups(*table))
      (by_name.try_emplace(rest.name, OpChange{rest.name}).first->second.*side).time_ms =
          rest.time_ms;
  }
  std::vector<OpChange> changes;
  changes.reserve(by_name.size());
  for (auto& entry : by_name) changes.push_back(std::move(entry.second));
  std::ranges::stable_sort(changes, std::greater(), [](const OpChange& change) {
    return std::abs(change.after.time_ms - change.before.time_ms);
  });
  return changes;
}

}  // namespace modelwhy
