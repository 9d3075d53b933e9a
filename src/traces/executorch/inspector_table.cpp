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

#include "base/csv.h"
#include "base/error.h"
#include "base/file_kind.h"
#include "base/text.h"
#include "traces/evidence_file.h"
#include "traces/executorch/series.h"

namespace modelwhy::executorch {
namespace {

constexpr std::string_view kNameColumn = "event_name";
constexpr std::string_view kBar = "│";

// From the start of the header's line.
std::string_view table_in(std::string_view text) {
  const std::string_view start = text.substr(0, kEvidenceStart);
  for (size_t at = start.find(kNameColumn); at != std::string_view::npos;) {
    const size_t first = start.find_last_of("\r\n", at) + 1;
    const size_t last = start.find_first_of("\r\n", at);
    for (const char* column : {"p50", "avg", "raw"}) {
      if (start.substr(first, last - first).find(column) != std::string_view::npos)
        return text.substr(first);
    }
    at = start.find(kNameColumn, last);
  }
  return {};
}

std::vector<CsvRow> cells_in(std::string_view table) {
  std::string text;
  for (size_t at = 0; at < table.size(); at += kBar.size()) {
    const size_t bar = std::min(table.find(kBar, at), table.size());
    text.append(table.substr(at, bar - at)) += bar < table.size() ? "|" : "";
    at = bar;
  }
  // What follows the name in the header sets the columns apart.
  const size_t after = text.find_first_of("|\t,;", text.find(kNameColumn));
  if (after == std::string::npos || after > text.find_first_of("\r\n"))
    fail("its columns are set apart by spaces alone; save it with Inspector.save_data_to_tsv");
  return read_csv(text, text[after]);
}

// "0.25", or a list such as "[0.25, np.float64(0.5)]". Nothing if any is not a time.
std::vector<double> numbers_in(const std::string& cell) {
  std::vector<double> numbers;
  for (const std::string& item : split(cell, ',')) {
    const char* start = item.c_str() + (item.find_last_of("[(") + 1);
    char* end = nullptr;
    const double number = std::strtod(start, &end);
    if (end == start || !is_amount(number)) return {};
    if (std::string_view(end).find_first_not_of(")] ") != std::string_view::npos) return {};
    numbers.push_back(number);
  }
  return numbers.size() > 1 && !cell.starts_with('[') ? std::vector<double>() : numbers;
}

class TableReader {
 public:
  explicit TableReader(const CsvRow& header) : width_(header.size()) {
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
  }

  void add(const CsvRow& row) {
    const std::string name = cell(row, "event_name");
    if (name.find_first_not_of("-:") == std::string::npos || name == kNameColumn) return;
    // An event with only a tensor has no time.
    if (row.size() >= width_ && cell(row, "p50").empty() && cell(row, "avg").empty() &&
        cell(row, "raw").empty())
      return;
    const std::optional<Series> event = series_of(row, name);
    if (!event) {
      if (skipped_++ == 0) first_skipped_ = name;
    } else if (name == kLoadEvent) {
      recording_.load_ms = recording_.load_ms.value_or(0) + total_of(row, *event);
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
      recording_.warnings.push_back(fmt::format("skipped {} without a readable time, from '{}' on",
                                                count_of(skipped_, "row"), first_skipped_));
    if (recording_.routes.empty()) fail("holds no row of a call with a time such as 0.25");
    return std::move(recording_);
  }

 private:
  std::string cell(const CsvRow& row, const std::string& column) const {
    const auto found = columns_.find(column);
    return found != columns_.end() && found->second < row.size() ? row[found->second] : "";
  }

  std::vector<double> times(const CsvRow& row, const std::string& column) const {
    std::vector<double> numbers = numbers_in(cell(row, column));
    for (double& number : numbers) number *= ms_per_unit_;
    return numbers;
  }

  std::optional<double> time(const CsvRow& row, const std::string& column) const {
    const std::vector<double> numbers = times(row, column);
    return numbers.size() == 1 ? std::optional(numbers[0]) : std::nullopt;
  }

  std::optional<Series> series_of(const CsvRow& row, const std::string& name) const {
    const std::string delegated = cell(row, "is_delegated_op");
    Series event{.name = name,
                 .is_delegated = delegated.empty() ? name.find(" #") != std::string::npos
                                                   : delegated == "True" || delegated == "TRUE",
                 .ms = times(row, "raw")};
    if (row.size() < width_ && row.size() <= last_time_column()) return std::nullopt;
    if (!event.ms.empty()) return event;
    const std::optional<double> median = time(row, columns_.contains("p50") ? "p50" : "avg");
    if (!median) return std::nullopt;
    event.ms = {*median};
    event.spread = {*median, time(row, "p10").value_or(*median),
                    time(row, "p90").value_or(*median)};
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
    return std::max(event.ms.size(), numbers_in(cell(row, "start_time")).size());
  }

  double total_of(const CsvRow& row, const Series& event) const {
    return time(row, "avg").value_or(event.ms[0]) * static_cast<double>(calls_of(row, event));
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
  Recording recording_{.format = "Inspector table"};
  std::vector<Series> events_;
  size_t skipped_ = 0;
  std::string first_skipped_;
};

}  // namespace

bool is_inspector_table(std::string_view text) {
  constexpr size_t kSniffed = 4096;
  return text.substr(0, kSniffed).find('\0') == std::string_view::npos && !table_in(text).empty();
}

Recording read_inspector_table(std::string_view text) {
  const std::vector<CsvRow> rows = cells_in(without_byte_order_mark(table_in(text)));
  TableReader reader(rows.at(0));
  for (const CsvRow& row : rows) reader.add(row);
  return reader.finish();
}

}  // namespace modelwhy::executorch
