// The log of coreml_modelc_profling's public-API program. Other lines are passed over.
//
//   ... operation ios17.conv, device <MLNeuralEngineComputeDevice: 0x6000036ec0e0>, cost 0.5662%
//   ... layer conv1, device <MLGPUComputeDevice: 0x6000036ec0e0> Apple M1
//
// An earlier version wrote "cost 5.662 us", which is the same share times 1000, and not a time.

#include <algorithm>

#include "base/error.h"
#include "formats/coreml/op_types.h"
#include "traces/coreml/formats.h"

namespace modelwhy::coreml {
namespace {

constexpr auto kNowhere = std::string_view::npos;

[[noreturn]] void refuse_line() {
  fail("expected 'operation TYPE, device <DEVICE>, cost NUMBER%'");
}

Device device_at(std::string_view text) {
  if (text.starts_with("CPUComputeDevice")) return Device::Cpu;
  if (text.starts_with("GPUComputeDevice")) return Device::Gpu;
  if (!text.starts_with("NeuralEngineComputeDevice")) refuse_line();
  return Device::Ane;
}

double share_in(std::string_view cost) {
  const bool is_percent = cost.ends_with('%');
  if (!is_percent && !cost.ends_with("us")) refuse_line();
  cost.remove_suffix(is_percent ? 1 : 2);
  if (cost.ends_with(' ')) cost.remove_suffix(1);
  return cost_in(cost) / (is_percent ? 100 : 1000);
}

RecordedOp op_in(std::string_view line) {
  constexpr std::string_view kDevice = ", device <ML";
  constexpr std::string_view kCost = ", cost ";
  const size_t device = line.rfind(kDevice);
  const size_t closing = line.find('>', device);
  const size_t word = std::min(line.find("operation "), line.find("layer "));
  if (closing == kNowhere || word > device) refuse_line();
  const size_t start = line.find(' ', word) + 1;
  if (start >= device) refuse_line();
  const std::string_view subject = line.substr(start, device - start);
  RecordedOp op{.device = device_at(line.substr(device + kDevice.size()))};
  if (line[word] == 'l') {
    op.name = subject;
    return op;
  }
  const size_t cost = line.find(kCost, closing);
  if (cost == kNowhere) refuse_line();
  op.type = without_opset(subject);
  op.share = share_in(line.substr(cost + kCost.size()));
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
    record.ops.push_back(within(fmt::format("line {}", i + 1), [&] { return op_in(lines[i]); }));
  }
  return record;
}

}  // namespace modelwhy::coreml
