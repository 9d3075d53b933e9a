#include "tune/plan_file.h"

#include <filesystem>

#include "base/file_kind.h"
#include "traces/checked_json.h"

namespace modelwhy::tune {
namespace {

constexpr const char* kPlanKey = "modelwhy_plan";
constexpr uint64_t kPlanVersion = 1;

PlanFile plan_in(const coreml::Json& fields) {
  if (!fields.is_object() || !fields.contains(kPlanKey))
    fail("is not a plan that `fix --tune --plan` wrote");
  if (count_in(fields[kPlanKey]) != kPlanVersion)
    fail("is a plan of version {}, and this modelwhy reads {}", count_in(fields[kPlanKey]),
         kPlanVersion);
  const coreml::Json& growth = fields.at("max_growth");
  PlanFile plan{fields.at("model"),
                fields.at("sha256"),
                fields.at("chosen_by"),
                {growth.at("share"), growth.at("bytes")}};
  for (const coreml::Json& choice : fields.at("choices")) {
    const passes::ChoicePoint point{static_cast<OpId>(count_in(choice.at("op"), INT32_MAX)),
                                    choice.at("layer")};
    if (!plan.methods[choice.at("method")].emplace(point, choice.at("form")).second)
      fail("has two forms for op {}", point.site);
  }
  return plan;
}

}  // namespace

PlanFile read_plan(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored))
    fail("{}: does not exist; --tune or --target would write it", path);
  return within(path, [&] { return read_shallow_json(map_input(path).text(), plan_in); });
}

void require_replaceable(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  const Bytes file = within(path, [&] { return Bytes::map_file(path); });
  if (!file.empty() && file.text().find(kPlanKey) == std::string_view::npos)
    fail("{}: is not a plan, and --plan would replace it", path);
}

std::string plan_text(const PlanFile& plan) {
  using Ordered = nlohmann::ordered_json;
  Ordered choices = Ordered::array();
  for (const auto& [method, forms] : plan.methods) {
    for (const auto& [point, form] : forms)
      choices.push_back(
          {{"method", method}, {"op", point.site}, {"layer", point.layer}, {"form", form}});
  }
  const Ordered fields = {
      {kPlanKey, kPlanVersion},
      {"model", plan.model},
      {"sha256", plan.sha256},
      {"chosen_by", plan.chosen_by},
      {"max_growth", {{"share", plan.max_growth.share}, {"bytes", plan.max_growth.bytes}}},
      {"choices", choices}};
  return fields.dump(2, ' ', false, Ordered::error_handler_t::replace) + "\n";
}

}  // namespace modelwhy::tune
