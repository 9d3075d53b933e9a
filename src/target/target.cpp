#include "target/target.h"

#include <target_tables.h>

#include <algorithm>
#include <filesystem>

#include "base/file_kind.h"
#include "base/suggest.h"
#include "formats/coreml/read/json.h"
#include "formats/coreml/read/model_json.h"

namespace modelwhy {
namespace {

Target target_in(const coreml::Json& table) {
  const auto rate = [&](const char* name) {
    constexpr double kLeast = 1e-3;
    constexpr double kMost = 1e6;
    const double value = table.at(name);
    if (value < kLeast || value > kMost)
      fail("{} is {}, and not between {} and {}", name, value, kLeast, kMost);
    return value;
  };
  return {.name = table.at("name"),
          .source = table.at("source"),
          .matmul_gflops = rate("matmul_gflops"),
          .convolution_gflops = rate("convolution_gflops"),
          .depthwise_gflops = rate("depthwise_gflops"),
          .int8_speedup = rate("int8_speedup"),
          .channel_tile = rate("channel_tile"),
          .cache_gb_per_s = rate("cache_gb_per_s"),
          .memory_gb_per_s = rate("memory_gb_per_s"),
          .cache_mb = rate("cache_mb"),
          .node_us = rate("node_us"),
          .kernel_slowdown = rate("kernel_slowdown")};
}

const std::vector<Target>& known_targets() {
  static const std::vector<Target> all = [] {
    std::vector<Target> targets;
    for (const char* table : kTargetTables) targets.push_back(coreml::read_json(table, target_in));
    return targets;
  }();
  return all;
}

}  // namespace

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const Target& target : known_targets()) names.push_back(target.name);
  return names;
}

const Target& default_target() { return known_targets().front(); }

Target load_target(const std::string& name_or_path) {
  if (name_or_path.empty()) return default_target();
  const auto known = std::ranges::find(known_targets(), name_or_path, &Target::name);
  if (known != known_targets().end()) return *known;
  if (std::error_code ignored; !std::filesystem::exists(name_or_path, ignored))
    fail("--target: there is no target or file '{}'; {}", name_or_path,
         suggestion(name_or_path, target_names()));
  return within(name_or_path, [&] {
    const Bytes file = map_input(name_or_path);
    coreml::require_modest_json(file.text(), file.size());
    return coreml::read_json(file.text(), target_in);
  });
}

}  // namespace modelwhy
