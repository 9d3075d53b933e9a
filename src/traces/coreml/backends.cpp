#include "traces/coreml/backends.h"

#include <algorithm>

#include "formats/coreml/op_types.h"

namespace modelwhy::coreml {
namespace {

Device device_of(const std::string& backend) {
  if (backend == "ane") return Device::Ane;
  return backend == "mps_graph" ? Device::Gpu : Device::Cpu;
}

RecordedOp op_of(const BackendOp& source) {
  RecordedOp op{.type = std::string(without_opset(source.type)),
                .name = std::string(without_buffer_suffix(source.name))};
  if (!source.selected.empty()) op.device = device_of(source.selected);
  DeviceSet supported;
  for (const std::string& backend : source.supported) supported[device_of(backend)] = true;
  op.supported = supported;
  for (const auto& [backend, message] : source.refusal) op.refusal[device_of(backend)] = message;
  for (const auto& [backend, ms] : source.estimate_ms) {
    std::optional<double>& best = op.estimate_ms[device_of(backend)];
    best = std::min(best.value_or(ms), ms);
    if (backend == source.selected) op.time_ms = ms;
  }
  if (!op.time_ms && op.device) op.time_ms = op.estimate_ms[*op.device];
  return op;
}

}  // namespace

Record record_of(std::string format, const std::vector<BackendOp>& ops) {
  Record record{.format = std::move(format)};
  DeviceSet units;
  for (const BackendOp& op : ops) {
    record.ops.push_back(op_of(op));
    for (const std::string& backend : op.supported) units[device_of(backend)] = true;
    for (const auto& [backend, message] : op.refusal) units[device_of(backend)] = true;
  }
  record.units = units;
  return record;
}

}  // namespace modelwhy::coreml
