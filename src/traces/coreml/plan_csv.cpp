// The table of coreml_modelc_profling, with three columns for each backend:
//
//   DebugName, OpType, SelectedBackend, backend_0, backend_1, est_time_0, est_time_1, invalid_0,
//   ... ios17.mul:6:12, ios17.mul, "bnns", , bnns, , 0.026, Invalid output tensor format: fp32,
//
// The header does not name the backends; a column's name stands in the rows that it supports.
// Messages are not quoted, so one with a comma fills several fields.

#include <algorithm>

#include "base/csv.h"
#include "base/error.h"
#include "base/text.h"
#include "traces/coreml/backends.h"
#include "traces/coreml/formats.h"
#include "traces/sheet_numbers.h"

namespace modelwhy::coreml {
namespace {

constexpr size_t kFirstBackend = 3;

// The tool writes a space after each comma, and so a quote after that is part of the field.
std::vector<CsvRow> rows_in(std::string_view table) {
  std::vector<CsvRow> rows = read_csv(table, delimiter_of(table));
  for (CsvRow& row : rows) {
    for (std::string& field : row) {
      if (field.starts_with('"') && field.ends_with('"')) std::erase(field, '"');
    }
  }
  return rows;
}

CsvRow backends_in(const std::map<size_t, CsvRow>& rows, size_t count) {
  constexpr size_t kLongestName = 100;  // each op gets a copy
  CsvRow backends(count);
  for (const auto& [line, row] : rows) {
    for (size_t i = 0; i < count; ++i) {
      const std::string& name = row[kFirstBackend + i];
      if (name.size() > kLongestName) fail("line {}: '{:.40}...' is not a backend", line, name);
      if (!name.empty()) backends[i] = name;
    }
  }
  return backends;
}

SheetNumbers estimates_in(const std::map<size_t, CsvRow>& rows, size_t count) {
  std::vector<std::string_view> cells;
  for (const auto& [line, row] : rows) {
    for (size_t i = 0; i < count; ++i) cells.push_back(row[kFirstBackend + count + i]);
  }
  return SheetNumbers(cells);
}

BackendOp op_in(const CsvRow& row, const CsvRow& backends, const SheetNumbers& numbers) {
  const size_t count = backends.size();
  BackendOp op{.type = row[1], .name = row[0], .selected = row[2]};
  if (std::ranges::count(backends, op.selected) == 0)
    fail("the selected backend '{}' is in no column", op.selected);
  CsvRow pieces(row.begin() + static_cast<std::ptrdiff_t>(kFirstBackend + 2 * count), row.end());
  if (const auto first = std::ranges::find_if_not(pieces, &std::string::empty);
      first != pieces.end() && first->find_first_not_of("0123456789") == std::string::npos)
    fail("has '{:.40}' in place of a message, so its decimal commas have lost their quotes",
         *first);
  std::vector<std::string> refusers;
  for (size_t i = 0; i < count; ++i) {
    const std::string& estimate = row[kFirstBackend + count + i];
    if (const std::optional<double> ms = numbers.read(estimate)) {
      op.estimate_ms[backends[i]] = *ms;
    } else if (!estimate.empty()) {
      fail("'{:.40}' is not a number such as 0.25", estimate);
    }
    if (row[kFirstBackend + i].empty()) {
      refusers.push_back(backends[i]);
    } else {
      op.supported.insert(backends[i]);
    }
  }
  drop_empty_end(pieces, count);
  const bool is_split = pieces.size() > count && refusers.size() == 1;
  for (size_t i = 0; !is_split && i < std::min(count, pieces.size()); ++i) {
    if (!pieces[i].empty()) op.refusal[backends[i]] = pieces[i];
  }
  std::erase(pieces, "");
  if (is_split && !pieces.empty()) op.refusal[refusers[0]] = join(pieces, ", ");
  return op;
}

}  // namespace

Record read_plan_csv(std::string_view text, const std::string& /*function*/) {
  const size_t start = text.find_last_of("\r\n", text.find("est_time_0")) + 1;
  std::vector<CsvRow> table = rows_in(text.substr(start));
  CsvRow& names = table.at(0);
  drop_empty_end(names);
  const auto count = static_cast<size_t>(std::ranges::count_if(
      names, [](const std::string& name) { return name.starts_with("backend_"); }));
  const size_t first_line = lines_of(text.substr(0, start)).size() + 1;
  if (count == 0 || names.size() < kFirstBackend + 2 * count || names[1] != "OpType" ||
      names[kFirstBackend + count] != "est_time_0") {
    fail(
        "line {}: expected the columns DebugName, OpType, SelectedBackend, backend_0..., in that "
        "order",
        first_line);
  }
  const size_t added_columns = names.size() - std::min(names.size(), kFirstBackend + 3 * count);
  std::map<size_t, CsvRow> rows;
  for (size_t i = 1; i < table.size(); ++i) {
    CsvRow& row = table[i];
    if (std::ranges::all_of(row, &std::string::empty) || row[0] == "```") continue;
    if (row.size() < kFirstBackend + 2 * count)
      fail("line {}: has {} of {} fields", first_line + i, row.size(), names.size());
    drop_empty_end(row, names.size());
    if (row.size() >= names.size()) row.resize(row.size() - added_columns);
    rows[first_line + i] = std::move(row);
  }
  const CsvRow backends = backends_in(rows, count);
  const SheetNumbers numbers = estimates_in(rows, count);
  std::vector<BackendOp> ops;
  ops.reserve(rows.size());
  for (const auto& row : rows) {
    ops.push_back(within(fmt::format("line {}", row.first),
                         [&] { return op_in(row.second, backends, numbers); }));
  }
  Record record = record_of("Core ML compute-plan table", ops);
  record.warning = numbers.rounding_warning(1);
  return record;
}

}  // namespace modelwhy::coreml
