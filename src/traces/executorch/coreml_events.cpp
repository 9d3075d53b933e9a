// The Core ML delegate (model_event_logger_impl.mm) times its whole prediction, and shares that
// out by Core ML's own estimates. An event's metadata is
//
//   {"preferredComputeUnit": "NE", "supportedComputeUnits": ["NE", "CPU"], "outputNames": ["x"],
//    "operatorName": "ios17.conv", "estimatedCost": 0.02}

#include "traces/executorch/coreml_events.h"

#include "traces/checked_json.h"

namespace modelwhy::executorch {
namespace {

using coreml::Device;
using coreml::Json;

Device device_named(const std::string& name) {
  return name == "NE" ? Device::Ane : name == "GPU" ? Device::Gpu : Device::Cpu;
}

}  // namespace

std::optional<coreml::RecordedOp> coreml_op_of(const Step::Inner& event) {
  if (event.metadata.find("\"operatorName\"") == std::string::npos) return std::nullopt;
  return within("the metadata of '" + event.name + "'", [&] {
    return read_shallow_json(event.metadata, [](const Json& fields) {
      const std::string type = fields.at("operatorName");
      coreml::RecordedOp op{.type = type.substr(type.find('.') + 1),
                            .supported = coreml::DeviceSet{}};
      if (!fields.at("outputNames").empty()) op.name = fields["outputNames"].at(0);
      if (fields.contains("preferredComputeUnit"))
        op.device = device_named(fields["preferredComputeUnit"]);
      for (const Json& unit : fields.at("supportedComputeUnits"))
        (*op.supported)[device_named(unit)] = true;
      return op;
    });
  });
}

coreml::Record coreml_record_of(const Route& route) {
  coreml::Record record{.format = "ETDump"};
  for (const Step& step : route.steps) {
    for (const Step::Inner& event : step.inner) {
      std::optional<coreml::RecordedOp> op = coreml_op_of(event);
      if (!op) continue;
      if (route.call_ms.median > 0) op->share = event.ms.median / route.call_ms.median;
      record.ops.push_back(*op);
    }
  }
  return record;
}

}  // namespace modelwhy::executorch
