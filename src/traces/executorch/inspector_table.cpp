// The table of ExecuTorch's Inspector: printed, saved as TSV, or its data frame as CSV or Markdown.
//
//   │    │ event_block_name │ event_name          │ p10 (ms) │ p50 (ms) │ ... │ is_delegated_op │
//   │  2 │ Execute          │ native_call_add.out │ 0.003043 │ 0.003902 │ ... │ False           │
//
// A row is one event over all calls that ran the same events, the first call included. Only the
// data frame has each call's time (`raw`), and the OPERATOR_CALL rows that show prim ops.

#include "traces/executorch/inspector_table.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/text.h"
#include "traces/evidence_file.h"
#include "traces/executorch/inspector_cells.h"
#include "traces/executorch/series.h"
#include "traces/sheet_numbers.h"

namespace modelwhy::executorch {
namespace {

// "[0.25, np.float64(0.5)]". Nothing if any is not a time, or a spreadsheet cut the cell short.
std::vector<double> list_in(const std::string& cell) {
  if (!cell.starts_with('[') || !cell.ends_with(']')) return {};
  std::vector<double> numbers;
  for (const std::string& item : split(cell, ',')) {
    const char* start = item.c_str() + (item.find_last_of("[(") + 1);
    char* end = nullptr;
    const double number = std::strtod(start, &end);
    if (end == start || !is_amount(number)) return {};
    if (std::string_view(end).find_first_not_of(")] ") != std::string_view::npos) return {};
    numbers.push_back(number);
  }
  return numbers;
}

// A spreadsheet writes True in its own language.
bool is_delegates_row(const std::string& name, const std::string& flag) {
  if (flag.empty()) return name.find(" #") != std::string::npos;
  return flag != "False" && flag != "FALSE" && !is_runtime_event(name);
}

class TableReader {
 public:
  explicit TableReader(const std::vector<CsvRow>& rows) : width_(rows.at(0).size()) {
    const CsvRow& header = rows[0];
    static const std::map<std::string_view, double> kUnits = {
        {" (ns)", 1e-6}, {" (us)", 1e-3}, {" (ms)", 1}, {" (s)", 1e3}};
    for (size_t i = 0; i < header.size(); ++i) {
      const size_t unit = std::min(header[i].find(" ("), header[i].size());
      columns_[header[i].substr(0, unit)] = i;
      if (header[i].ends_with("(cycles)"))
        fail("counts cycles; give the ETDump itself, with --tick-rate");
      if (const auto found = kUnits.find(header[i].substr(unit)); found != kUnits.end())
        ms_per_unit_ = found->second;
    }
    std::vector<std::string_view> amounts;
    for (const CsvRow& row : rows) {
      if (!list_in(cell(row, "raw")).empty()) continue;
      for (const char* column : {"p10", "p50", "p90", "avg"}) amounts.push_back(cell(row, column));
    }
    numbers_ = SheetNumbers(amounts);
  }

  void add(const CsvRow& row) {
    const std::string name = cell(row, "event_name");
    if (name.find_first_not_of("-:") == std::string::npos || name == kEventNameColumn) return;
    // An event with only a tensor has no time.
    if (row.size() >= width_ && cell(row, "p50").empty() && cell(row, "avg").empty() &&
        cell(row, "raw").empty())
      return;
    const std::optional<Series> event = series_of(row, name);
    if (!event) {
      if (skipped_++ == 0)
        first_skipped_ = fmt::format("'{:.80}' with '{:.40}'", name, cell(row, median_column()));
    } else if (name == kLoadEvent) {
      recording_.load_ms = recording_.load_ms.value_or(0) + total_of(row, *event);
      recording_.loads += calls_of(row, *event);
    } else if (name != kInitEvent) {
      events_.push_back(*event);
      if (name == kCallEvent) end_route(row);
    }
  }

  Recording finish() {
    if (!events_.empty()) {
      end_route({});
      recording_.warnings.emplace_back(
          "ends before its Method::execute row, so the rest of the call is missing");
    }
    if (skipped_ > 0)
      recording_.warnings.push_back(fmt::format("skipped {} without a readable time, from {} on",
                                                count_of(skipped_, "row"), first_skipped_));
    if (std::optional<std::string> warning = numbers_.rounding_warning(ms_per_unit_))
      recording_.warnings.push_back(std::move(*warning));
    if (recording_.routes.empty()) fail("holds no row of a call with a time such as 0.25");
    return std::move(recording_);
  }

 private:
  const std::string& cell(const CsvRow& row, const std::string& column) const {
    static const std::string kNone;
    const auto found = columns_.find(column);
    return found != columns_.end() && found->second < row.size() ? row[found->second] : kNone;
  }

  const char* median_column() const { return columns_.contains("p50") ? "p50" : "avg"; }

  std::optional<double> time(const CsvRow& row, const std::string& column) const {
    const std::optional<double> number = numbers_.read(cell(row, column));
    return number ? std::optional(*number * ms_per_unit_) : std::nullopt;
  }

  std::optional<Series> series_of(const CsvRow& row, const std::string& name) const {
    Series event{.name = name,
                 .is_delegated = is_delegates_row(name, cell(row, "is_delegated_op")),
                 .ms = list_in(cell(row, "raw"))};
    event.scale(ms_per_unit_);
    if (row.size() < width_ && row.size() <= last_time_column()) return std::nullopt;
    if (!event.ms.empty()) return event;
    const std::optional<double> median = time(row, median_column());
    if (!median) return std::nullopt;
    event.ms = {*median};
    event.spread = {*median, time(row, "p10").value_or(*median),
                    time(row, "p90").value_or(*median)};
    event.mean_ms = time(row, "avg");
    return event;
  }

  // A row that ends at or before it may end in the middle of a number.
  size_t last_time_column() const {
    size_t last = 0;
    for (const char* column : {"raw", "p50", "p90", "avg"})
      last = std::max(last, columns_.contains(column) ? columns_.at(column) : 0);
    return last;
  }

  size_t calls_of(const CsvRow& row, const Series& event) const {
    return std::max(event.ms.size(), list_in(cell(row, "start_time")).size());
  }

  double total_of(const CsvRow& row, const Series& event) const {
    if (!event.spread) return std::accumulate(event.ms.begin(), event.ms.end(), 0.0);
    return event.mean_ms.value_or(event.ms[0]) * static_cast<double>(calls_of(row, event));
  }

  void end_route(const CsvRow& row) {
    const Series call = events_.back();
    // A loop's events have more times than there are calls.
    const auto is_regular = [&](const Series& event) { return event.ms.size() == call.ms.size(); };
    if (!std::ranges::all_of(events_, is_regular)) {
      for (Series& event : events_) {
        if (!event.spread) event.spread = spread_of(event.ms);
        event.ms = {event.spread->median};
      }
    }
    const bool is_summary = events_.back().spread.has_value();
    add_route(std::exchange(events_, {}), recording_);
    if (!is_summary) return;
    Route& route = recording_.routes.back();
    route.first_call_ms.reset();
    // Older releases print no start times, and so no count.
    const bool is_counted = !row.empty() && (call.ms.size() > 1 || columns_.contains("start_time"));
    route.calls = is_counted ? calls_of(row, call) : 0;
    route.total_ms = is_counted ? total_of(row, call) : 0;
  }

  size_t width_;
  std::map<std::string, size_t> columns_;
  double ms_per_unit_ = 1;
  SheetNumbers numbers_{std::vector<std::string_view>()};
  Recording recording_{.format = "Inspector table"};
  std::vector<Series> events_;
  size_t skipped_ = 0;
  std::string first_skipped_;
};

}  // namespace

bool is_inspector_table(std::string_view text) {
  constexpr size_t kSniffed = 4096;
  return text.substr(0, kSniffed).find('\0') == std::string_view::npos &&
         !inspector_table_in(text).empty();
}

Recording read_inspector_table(std::string_view text) {
  const std::vector<CsvRow> rows =
      inspector_cells_in(without_byte_order_mark(inspector_table_in(text)));
  TableReader reader(rows);
  for (const CsvRow& row : rows) reader.add(row);
  return reader.finish();
}

}  // namespace modelwhy::executorch
