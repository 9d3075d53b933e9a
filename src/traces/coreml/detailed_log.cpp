// The detailed log of coreml_modelc_profling: one dictionary for each op, in no order, as NSLog
// prints it, which is one entry to a line.
//
//   ... analytics.mil:9:12, {
//       BackendSupport =     {
//           "classic_cpu" = 1;
//       };
//       OpIndex = 4;
//       SelectedBackend = "\"ane\"";
//   }

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <utility>

#include "base/error.h"
#include "traces/coreml/backends.h"
#include "traces/coreml/formats.h"

namespace modelwhy::coreml {
namespace {

class LogReader {
 public:
  void add_line(std::string_view line) {
    if (!is_open_) {
      is_open_ = line.ends_with('{');
    } else if (line == "}" && section_.empty()) {
      close();
    } else if (line == "};" || line == ");") {
      section_.clear();
    } else if (line.find(" =") != std::string_view::npos) {
      add_entry(line);
    } else if (line.find('=') != std::string_view::npos) {
      fail("expected 'KEY = VALUE;' with plain spaces");
    }
  }

  std::vector<BackendOp> finish() {
    if (is_open_) fail("is cut off in the middle of an op");
    std::vector<BackendOp> ops;
    ops.reserve(ops_.size());
    for (auto& [index, op] : ops_) ops.push_back(std::move(op));
    return ops;
  }

 private:
  void add_entry(std::string_view line) {
    if (line.ends_with(';')) line.remove_suffix(1);
    std::istringstream in{std::string(line)};
    std::string key;
    std::string value;
    in >> std::quoted(key) >> value >> std::quoted(value);
    if (line.ends_with('{') || line.ends_with('(')) {
      section_ = key;
    } else if (section_ == "BackendSupport") {
      if (value != "0") op_.supported.insert(key);
    } else if (section_ == "EstimatedRunTime") {
      op_.estimate_ms[key] = cost_in(value);
    } else if (section_ == "ValidationMessages") {
      op_.refusal[key] = value;
    } else if (key == "Output") {
      op_.name = value;
    } else if (key == "OpType") {
      op_.type = value;
    } else if (key == "OpIndex") {
      index_ = cost_in(value);
    } else if (key == "SelectedBackend") {
      std::erase(value, '"');
      op_.selected = value;
    }
  }

  void close() {
    if (op_.type.empty() || !index_ || op_.selected.empty())
      fail("the op that ends here lacks its OpType, OpIndex or SelectedBackend");
    ops_[*index_] = std::exchange(op_, {});
    index_.reset();
    is_open_ = false;
  }

  std::map<double, BackendOp> ops_;
  BackendOp op_;
  std::optional<double> index_;
  std::string section_;
  bool is_open_ = false;
};

}  // namespace

Record read_detailed_log(std::string_view text, const std::string& /*function*/) {
  LogReader reader;
  const std::vector<std::string_view> lines = lines_of(text);
  for (size_t i = 0; i < lines.size(); ++i) {
    within(fmt::format("line {}", i + 1), [&] { reader.add_line(lines[i]); });
  }
  return record_of("Core ML planner log", reader.finish());
}

}  // namespace modelwhy::coreml
