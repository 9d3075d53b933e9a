// Linux throttles by lowering a cluster's scaling_max_freq, and raises the state of the cooling
// device that does so. Some chips also throttle in hardware, which shows only in the clock under
// load. The thresholds are judgements, and were not fitted on a phone.

#include "device/remote/heat.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "profile/profile.h"

namespace modelwhy {
namespace {

constexpr size_t kMostSensors = 8;  // a phone has up to a hundred, some of them slow to read
constexpr double kLoweredLimit = 0.95;
constexpr double kSlowClock = 0.8;
constexpr double kMostThrottledShare = 0.1;
constexpr double kRampMs = 8;         // a governor needs about this much work to raise the clock
constexpr double kHeavyPressure = 2;  // of macOS, on a scale of 0 to 4

bool is_of_processor(const std::string& type) {
  constexpr std::string_view kSigns[] = {"cpu", "soc", "big", "mid", "pkg"};
  const std::string name = lower_case(type);
  return std::ranges::any_of(kSigns, [&](auto sign) { return name.find(sign) != name.npos; });
}

}  // namespace

HeatWatch::HeatWatch(const Chip& chip) : patterns_{"thermal-pressure"} {
  // A policy has the number of its first core. The slowest cluster does little of the work.
  for (const int cpu : chip.big_cpus()) {
    for (const char* file : {"scaling_cur_freq", "scaling_max_freq", "cpuinfo_max_freq"})
      patterns_.push_back(fmt::format("/sys/devices/system/cpu/cpufreq/policy{}/{}", cpu, file));
  }
  size_t sensors = 0;
  for (const auto& [folder, type] : chip.thermal_types) {
    if (folder.find("cooling_device") != std::string::npos) {
      if (type.find("cpufreq") != std::string::npos) patterns_.push_back(folder + "/cur_state");
    } else if (is_of_processor(type) && sensors++ < kMostSensors) {
      patterns_.push_back(folder + "/temp");
    }
  }
}

void HeatWatch::take(const Readings& readings, double timed_ms, double busy_ms) {
  constexpr double kHottestCelsius = 150;  // some sensors report other things, or nonsense
  constexpr double kHighestKhz = 1e8;
  is_throttled_ = false;
  double clock_khz = 0;
  double clock_share = 0;
  double celsius = 0;
  for (const auto& [path, text] : readings) {
    const double value = std::strtod(text.c_str(), nullptr);
    if (!(value > 0 && value < kHighestKhz)) continue;
    const std::string folder = path.substr(0, path.rfind('/'));
    if (path.ends_with("scaling_cur_freq")) {
      clock_khz = std::max(clock_khz, value);
      if (const auto top = top_clocks_.find(folder); top != top_clocks_.end())  // read just before
        clock_share = std::max(clock_share, value / top->second);
    } else if (path.ends_with("cpuinfo_max_freq")) {
      top_clocks_[folder] = value;
    } else if (path.ends_with("scaling_max_freq")) {
      double& best = best_limits_[folder];
      best = std::max(best, value);
      is_throttled_ |= value < kLoweredLimit * best;
    } else if (path.ends_with("temp")) {
      if (value / 1000 < kHottestCelsius) celsius = std::max(celsius, value / 1000);
    } else {
      is_throttled_ |= path.ends_with("cur_state") || value >= kHeavyPressure;
    }
  }
  if (clock_share > 0 && busy_ms >= kRampMs) {
    clocks_mhz_.push_back(clock_khz / 1000);
    clock_shares_.push_back(clock_share);
  }
  if (auto& range = conditions_.celsius; celsius >= 1)
    range = {range ? range->at(0) : celsius, std::max(celsius, range ? range->at(1) : 0)};
  timed_ms_ += timed_ms;
  if (is_throttled_) throttled_ms_ += timed_ms;
}

Conditions HeatWatch::conditions() const {
  constexpr size_t kFewestClocks = 5;
  Conditions result = conditions_;
  if (timed_ms_ == 0) return result;
  result.throttled_share = throttled_ms_ / timed_ms_;
  if (result.throttled_share > kMostThrottledShare) {
    result.doubts.push_back(fmt::format("it was throttled during {} of the timing",
                                        format_share(result.throttled_share)));
  }
  double allowed = 1;
  for (const auto& [folder, top] : top_clocks_) {
    if (best_limits_.contains(folder)) allowed = std::min(allowed, best_limits_.at(folder) / top);
  }
  if (allowed < kSlowClock) {
    result.doubts.push_back(
        fmt::format("its clock was held to {} of its top, as by heat or a battery saver",
                    format_share(allowed)));
  }
  if (clocks_mhz_.empty()) return result;
  const Spread clock = spread_of(clocks_mhz_);
  result.clock_mhz = {clock.low, clock.high};
  const Spread share = spread_of(clock_shares_);
  if (clocks_mhz_.size() >= kFewestClocks && share.low < kSlowClock * share.high) {
    result.doubts.push_back(fmt::format("its clock moved between {:.1f} and {:.1f} GHz",
                                        clock.low / 1000, clock.high / 1000));
  }
  return result;
}

}  // namespace modelwhy
