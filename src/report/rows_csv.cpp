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
namespace {

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
std::string cell(std::string_view raw) {
  std::string text = reportable(raw);
  if (text.empty()) return text;
  if (const size_t sign = text.find_first_of("=+-@");
      sign != std::string::npos && sign == text.find_first_not_of(' '))
    text.insert(text.begin(), '\'');
  return (std::ostringstream() << std::quoted(text, '"', '"')).str();
}

std::string number(std::optional<double> value) { return value ? fmt::format("{}", *value) : ""; }

std::string line(const std::vector<std::string>& cells) { return join(cells, ",") + "\r\n"; }

}  // namespace

std::string ops_csv(const std::vector<Side>& methods) {
  std::string text =
      line({"index", "type", "name", "device", "supported", "reason", "time_ms", "share", "basis",
            "flops", "bytes", "inputs", "outputs", "module", "method"});
  for (const Side& method : methods) {
    for (const OpRow& row : method.ops->rows) {
      const auto work = [&](double amount) {
        return row.has_work ? fmt::format("{:.0f}", amount) : "";
      };
      text += line({std::to_string(row.index), cell(row.type), cell(row.name), cell(row.device),
                    cell(join(row.supported, " ")), cell(row.reason), number(row.time_ms),
                    number(row.share), cell(name_of(row.basis)), work(row.flops), work(row.bytes),
                    cell(join(row.inputs, " ")), cell(join(row.outputs, " ")), cell(row.module),
                    cell(method.overview->method)});
    }
  }
  return text;
}

std::string frames_csv(const StackProfile& profile) {
  std::string text = line({"index", "type", "name", "time_ms", "share", "library", "caller"});
  size_t index = 0;
  for (const Breakdown::HotFrame& frame : profile.breakdown.frames) {
    text += line({std::to_string(index++), cell(name_of(frame.activity)), cell(frame.name),
                  number(profile.ms_of_share(frame.share)), number(frame.share),
                  cell(frame.library), cell(frame.caller)});
  }
  return text;
}

}  // namespace modelwhy
