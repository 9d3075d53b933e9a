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

constexpr double kLeastRate = 1e-3;
constexpr double kMostRate = 1e6;
constexpr std::pair<const char*, double Target::*> kRates[] = {
    {"matmul_gflops", &Target::matmul_gflops},
    {"convolution_gflops", &Target::convolution_gflops},
    {"depthwise_gflops", &Target::depthwise_gflops},
    {"int8_speedup", &Target::int8_speedup},
    {"channel_tile", &Target::channel_tile},
    {"cache_gb_per_s", &Target::cache_gb_per_s},
    {"memory_gb_per_s", &Target::memory_gb_per_s},
    {"cache_mb", &Target::cache_mb},
    {"node_us", &Target::node_us},
    {"kernel_slowdown", &Target::kernel_slowdown}};

Target target_in(const coreml::Json& table) {
  Target target{.name = table.at("name"), .source = table.at("source")};
  for (const auto& [name, rate] : kRates) {
    const double value = target.*rate = table.at(name);
    if (value < kLeastRate || value > kMostRate)
      fail("{} is {}, and not between {} and {}", name, value, kLeastRate, kMostRate);
  }
  return target;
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

std::vector<std::pair<std::string, double>> rates_of(const Target& target) {
  std::vector<std::pair<std::string, double>> rates;
  for (const auto& [name, rate] : kRates) {
    const double rounded = std::stod(fmt::format("{:.3g}", target.*rate));
    rates.emplace_back(name, std::clamp(rounded, kLeastRate, kMostRate));
  }
  return rates;
}

std::string target_text(const Target& target) {
  nlohmann::ordered_json table = {{"name", target.name}, {"source", target.source}};
  for (const auto& [name, rate] : rates_of(target)) table[name] = rate;
  return table.dump(2, ' ', true, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace modelwhy
