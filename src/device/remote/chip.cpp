#include "device/remote/chip.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace modelwhy {
namespace {

using Facts = std::map<std::string, std::string>;

struct Core {
  int number = 0;
  std::string implementer;
  std::string name;
  double mhz = 0;
  double capacity = 0;  // the scheduler's measure of its speed
};

std::string field_of(const std::string& text) {
  constexpr size_t kLongest = 2000;
  return std::string(trimmed(text).substr(0, kLongest));
}

// By the fields of the register MIDR_EL1, as Linux's cputype.h lists them.
std::string arm_core_name(const std::string& implementer, const std::string& part) {
  // clang-format off
  static const Facts kNames = {
      {"0x41 0xd03", "Cortex-A53"}, {"0x41 0xd04", "Cortex-A35"}, {"0x41 0xd05", "Cortex-A55"},
      {"0x41 0xd07", "Cortex-A57"}, {"0x41 0xd08", "Cortex-A72"}, {"0x41 0xd09", "Cortex-A73"},
      {"0x41 0xd0a", "Cortex-A75"}, {"0x41 0xd0b", "Cortex-A76"}, {"0x41 0xd0c", "Neoverse-N1"},
      {"0x41 0xd0d", "Cortex-A77"}, {"0x41 0xd40", "Neoverse-V1"}, {"0x41 0xd41", "Cortex-A78"},
      {"0x41 0xd42", "Cortex-A78AE"}, {"0x41 0xd44", "Cortex-X1"}, {"0x41 0xd46", "Cortex-A510"},
      {"0x41 0xd47", "Cortex-A710"}, {"0x41 0xd48", "Cortex-X2"}, {"0x41 0xd49", "Neoverse-N2"},
      {"0x41 0xd4d", "Cortex-A715"}, {"0x41 0xd4e", "Cortex-X3"}, {"0x41 0xd4f", "Neoverse-V2"},
      {"0x41 0xd80", "Cortex-A520"}, {"0x41 0xd81", "Cortex-A720"}, {"0x41 0xd82", "Cortex-X4"},
      {"0x41 0xd85", "Cortex-X925"}, {"0x41 0xd87", "Cortex-A725"}, {"0x51 0x001", "Oryon"},
      {"0x51 0x800", "Kryo 2xx Gold"}, {"0x51 0x801", "Kryo 2xx Silver"},
      {"0x51 0x802", "Kryo 3xx Gold"}, {"0x51 0x803", "Kryo 3xx Silver"},
      {"0x51 0x804", "Kryo 4xx Gold"}, {"0x51 0x805", "Kryo 4xx Silver"}};
  // clang-format on
  const auto known = kNames.find(implementer + " " + part);
  return known != kNames.end() ? known->second : fmt::format("part {} of {}", part, implementer);
}

double figure_in(const std::string& text) {
  constexpr double kMost = 1e9;
  const double figure = std::strtod(text.c_str(), nullptr);
  return figure > 0 && figure < kMost ? figure : 0;
}

std::vector<Cluster> clusters_of(std::vector<Core> cores, Facts& facts) {
  constexpr double kSameSpeed = 0.92;  // a chip's favoured cores get a few percent more
  for (Core& core : cores) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu{}/", core.number);
    core.mhz = figure_in(facts[folder + "cpufreq/cpuinfo_max_freq"]) / 1000;
    core.capacity = figure_in(facts[folder + "cpu_capacity"]);
  }
  std::ranges::stable_sort(cores, std::greater(),
                           [](const Core& core) { return std::pair(core.capacity, core.mhz); });
  std::vector<Cluster> clusters;
  for (const Core& core : cores) {
    if (clusters.empty() || clusters.back().core != core.name ||
        core.mhz < kSameSpeed * clusters.back().max_mhz)
      clusters.push_back({.core = core.name, .max_mhz = core.mhz});
    clusters.back().cpus.push_back(core.number);
    ++clusters.back().count;
  }
  for (const std::string level : {"hw.perflevel0.", "hw.perflevel1."}) {
    if (const auto count = static_cast<size_t>(figure_in(facts[level + "physicalcpu"])))
      clusters.push_back({lower_case(facts[level + "name"]), count});
  }
  return clusters;
}

// "Google" and "Pixel 8"; but "OnePlus" and "OnePlus 12" too.
std::string make_and_model(const std::string& make, const std::string& model) {
  return model.empty() || lower_case(model).starts_with(lower_case(make)) ? model
                                                                          : make + " " + model;
}

std::string first_of(const std::vector<std::string>& texts) {
  const auto found = std::ranges::find_if_not(texts, &std::string::empty);
  return found == texts.end() ? "" : *found;
}

std::vector<std::string> features_in(const std::string& list) {
  static const std::vector<std::pair<std::string, std::string>> kNotable = {
      {"asimdhp", "fp16"}, {"asimddp", "dotprod"}, {"i8mm", "i8mm"},
      {"sme2", "SME2"},    {"avx2", "AVX2"},       {"avx512f", "AVX-512"}};
  const std::vector<std::string> words = split(list, ' ');
  std::vector<std::string> features;
  for (const auto& [word, name] : kNotable) {
    if (std::ranges::count(words, word) > 0) features.push_back(name);
  }
  return features;
}

}  // namespace

Chip Chip::of(const std::vector<std::string>& facts) {
  static const Facts kPlatforms = {{"Linux aarch64", "linux-aarch64"},
                                   {"Linux x86_64", "linux-x86_64"},
                                   {"Darwin arm64", "macos-arm64"}};
  Chip chip;
  Facts named;
  std::vector<Core> cores;
  for (const std::string& line : facts) {
    const size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const std::string key = field_of(line.substr(0, colon));
    const std::string& value = named[key] = field_of(line.substr(colon + 1));
    if (key == "processor") cores.push_back({static_cast<int>(figure_in(value))});
    if (key == "CPU implementer" && !cores.empty()) cores.back().implementer = value;
    if (key == "CPU part" && !cores.empty())
      cores.back().name = arm_core_name(cores.back().implementer, value);
    if (key.starts_with("/sys/class/thermal/"))
      chip.thermal_types[key.substr(0, key.rfind('/'))] = value;
  }
  chip.uname = named["uname"];
  if (const auto known = kPlatforms.find(chip.uname); known != kPlatforms.end())
    chip.platform = known->second;
  chip.is_android = !named["ro.build.version.release"].empty();
  chip.system = chip.is_android           ? "Android " + named["ro.build.version.release"]
                : !named["macos"].empty() ? "macOS " + named["macos"]
                                          : first_of({named["PRETTY_NAME"], chip.uname});
  chip.model =
      first_of({make_and_model(named["ro.product.manufacturer"], named["ro.product.model"]),
                named["board"], named["hw.model"]});
  chip.processor = first_of({make_and_model(named["ro.soc.manufacturer"], named["ro.soc.model"]),
                             named["ro.board.platform"], named["machdep.cpu.brand_string"],
                             named["model name"]});
  chip.clusters = clusters_of(std::move(cores), named);
  chip.features = features_in(first_of({named["Features"], named["flags"]}));
  return chip;
}

std::string Chip::name() const {
  if (!model.empty() && !processor.empty()) return fmt::format("{} ({})", model, processor);
  return first_of({model, processor, clusters.empty() ? "" : clusters[0].core, uname});
}

size_t Chip::cores() const {
  size_t count = 0;
  for (const Cluster& cluster : clusters) count += cluster.count;
  return count;
}

std::vector<int> Chip::big_cpus() const {
  std::vector<int> cpus;
  for (size_t i = 0; i < clusters.size() && (i == 0 || i + 1 < clusters.size()); ++i)
    std::ranges::copy(clusters[i].cpus, std::back_inserter(cpus));
  return cpus;
}

}  // namespace modelwhy
