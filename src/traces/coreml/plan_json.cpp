// The compute plan that coremltools gets from a remote device. It names ops, but gives no types.
//
//   {"infos": [{"path": {"components": [{"program": {}},
//                                       {"programFunction": {"data": {"name": "main"}}},
//                                       {"programOperation": {"data": {"outputName": "y"}}}]},
//               "deviceUsage": {"preferred": {"cpu": {}}, "supported": [{"cpu": {}}]},
//               "estimatedCost": 0.25}]}

#include "traces/checked_json.h"
#include "traces/coreml/device_usage.h"
#include "traces/coreml/formats.h"

namespace modelwhy::coreml {
namespace {

using ByFunction = std::map<std::string, std::vector<RecordedOp>>;

void add_info(const Json& info, ByFunction& functions) {
  RecordedOp op;
  std::string function = "main";
  for (const Json& component : info.at("path").at("components")) {
    const auto read = [&](const char* kind, const char* key, std::string& name) {
      if (component.contains(kind)) name = component[kind].at("data").at(key);
    };
    read("programFunction", "name", function);
    read("programOperation", "outputName", op.name);
    read("neuralNetworkLayer", "name", op.name);
  }
  read_device_usage(info, op);
  if (const Json cost = info.value("estimatedCost", Json()); !cost.is_null())
    op.share = checked_cost(cost);
  if (op.device) functions[function].push_back(std::move(op));
}

}  // namespace

Record read_plan_json(std::string_view text, const std::string& function) {
  ByFunction functions;
  read_shallow_json(text, [&](const Json& file) {
    size_t index = 0;
    for (const Json& info : (file.contains("result") ? file["result"] : file).at("infos")) {
      within(fmt::format("infos[{}]", index++),
             [&] { reading_json([&] { add_info(info, functions); }); });
    }
  });
  std::vector<std::string> names;
  names.reserve(functions.size());
  for (const auto& [name, ops] : functions) names.push_back(name);
  const std::string chosen = choose_function(names, function);
  return {.format = "Core ML compute plan",
          .ops = functions[chosen],
          .function = chosen,
          .functions = names};
}

}  // namespace modelwhy::coreml
