#include "report/rows_csv.h"

#include <fmt/format.h>

#include <iomanip>
#include <sstream>

#include "base/privacy.h"
#include "base/text.h"
#include "tasks/op_rows.h"
#include "tasks/overview.h"
#include "tasks/stacks.h"

namespace modelwhy {

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
std::string csv_cell(std::string_view raw) {
  std::string text = reportable(raw);
  if (text.empty()) return text;
  if (const size_t sign = text.find_first_of("=+-@");
      sign != std::string::npos && sign == text.find_first_not_of(' '))
    text.insert(text.begin(), '\'');
  return (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

std::string csv_number(std::optional<double> value) {
  return value ? fmt::format("{}", *value) : "";
}

std::string csv_line(const std::vector<std::string>& cells) { return join(cells, ",") + "\r\n"; }

std::string ops_csv(const std::vector<Side>& methods) {
  std::string text =
      csv_line({"index", "type", "name", "device", "supported", "reason", "time_ms", "share",
                "basis", "flops", "bytes", "inputs", "outputs", "module", "method"});
  for (const Side& method : methods) {
    for (const OpRow& row : method.ops->rows) {
      const auto work = [&](double amount) {
        return row.has_work ? fmt::format("{:.0f}", amount) : "";
      };
      text += csv_line({std::to_string(row.index), csv_cell(row.type), csv_cell(row.name),
                        csv_cell(row.device), csv_cell(join(row.supported, " ")),
                        csv_cell(row.reason), csv_number(row.time_ms), csv_number(row.share),
                        csv_cell(name_of(row.basis)), work(row.flops), work(row.bytes),
                        csv_cell(join(row.inputs, " ")), csv_cell(join(row.outputs, " ")),
                        csv_cell(row.module), csv_cell(method.overview->method)});
    }
  }
  return text;
}

std::string frames_csv(const StackProfile& profile) {
  std::string text = csv_line({"index", "type", "name", "time_ms", "share", "library", "caller"});
  size_t index = 0;
  for (const Breakdown::HotFrame& frame : profile.breakdown.frames) {
    text += csv_line({std::to_string(index++), csv_cell(name_of(frame.activity)),
                      csv_cell(frame.name), csv_number(profile.ms_of_share(frame.share)),
                      csv_number(frame.share), csv_cell(frame.library), csv_cell(frame.caller)});
  }
  return text;
}

}  // namespace modelwhy
