// The log of coreml_modelc_profling's public-API program. Other lines are passed over.
//
//   ... operation ios17.conv, device <MLNeuralEngineComputeDevice: 0x6000036ec0e0>, cost 0.5662%
//   ... layer conv1, device <MLGPUComputeDevice: 0x6000036ec0e0> Apple M1
//
// An earlier version wrote "cost 5.662 us", which is the same share times 1000, and not a time.

#include <regex>

#include "base/error.h"
#include "coreml/op_types.h"
#include "traces/coreml/formats.h"

namespace modelwhy::coreml {
namespace {

constexpr size_t kLongestLine = 2000;  // std::regex recurses for each character

RecordedOp op_in(const std::string& line) {
  static const std::regex pattern(
      R"((operation|layer) (.+), device <ML(CPU|GPU|NeuralEngine)ComputeDevice[^>]*>[^,]*(, cost (\S+?) ?(%|us))?$)");
  std::smatch parts;
  if (line.size() > kLongestLine || !std::regex_search(line, parts, pattern) ||
      (parts[1] == "operation" && !parts[4].matched)) {
    fail("expected 'operation TYPE, device <DEVICE>, cost NUMBER%'");
  }
  RecordedOp op{.device = parts[3] == "CPU"   ? Device::Cpu
                          : parts[3] == "GPU" ? Device::Gpu
                                              : Device::Ane};
  if (parts[1] == "layer") {
    op.name = parts[2];
    return op;
  }
  op.type = without_opset(parts[2].str());
  op.share = cost_in(parts[5].str()) / (parts[6] == "%" ? 100 : 1000);
  return op;
}

}  // namespace

Record read_plan_log(std::string_view text, const std::string& /*function*/) {
  Record record{.format = "Core ML compute-plan log"};
  const std::vector<std::string_view> lines = lines_of(text);
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto has = [&](std::string_view mark) {
      return lines[i].find(mark) != std::string_view::npos;
    };
    if (!has(", device <") && !(has("operation") && has("ComputeDevice"))) continue;
    record.ops.push_back(
        within(fmt::format("line {}", i + 1), [&] { return op_in(std::string(lines[i])); }));
  }
  return record;
}

}  // namespace modelwhy::coreml
