#include "report/json/device.h"

namespace modelwhy {

Json json_of(const DeviceReport& device) {
  Json clusters = Json::array();
  for (const Cluster& cluster : device.clusters) {
    clusters.push_back({{"core", or_null(cluster.core)},
                        {"count", cluster.count},
                        {"max_mhz", cluster.max_mhz > 0 ? Json(cluster.max_mhz) : Json()}});
  }
  const Conditions& seen = device.conditions;
  return {{"name", device.name},
          {"system", device.system},
          {"platform", device.platform},
          {"clusters", clusters},
          {"features", device.features},
          {"cores", device.is_on_big_cores ? "big" : "all"},
          {"weight_cache", device.caches_weights},
          {"sent_runner_bytes", device.sent_runner_bytes},
          {"sent_model_bytes", device.sent_model_bytes},
          {"clock_mhz", or_null(seen.clock_mhz)},
          {"celsius", or_null(seen.celsius)},
          {"paused_s", seen.paused_s},
          {"throttled_share", seen.throttled_share},
          {"doubts", seen.doubts}};
}

std::string device_check_json(const DeviceCheck& check) {
  Json tests = Json::array();
  for (const DeviceCheck::Test& test : check.tests) {
    tests.push_back({{"name", test.name},
                     {"passed", test.has_passed()},
                     {"error", test.problem.empty() ? Json(test.error) : Json()},
                     {"tolerance", test.tolerance},
                     {"problem", or_null(test.problem)}});
  }
  return json_document({{"passed", check.has_passed()},
                        {"kept_bytes", or_null(check.kept_bytes)},
                        {"freed_bytes", or_null(check.freed_bytes)},
                        {"unconfined", or_null(check.unconfined)},
                        {"tests", tests},
                        {"target", check.target ? Json::parse(target_text(*check.target)) : Json()},
                        {"coreml", or_null(check.coreml)}});
}

}  // namespace modelwhy
