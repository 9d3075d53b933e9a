#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

// Planned: by Core ML itself.
enum class Basis { Measured, Planned, Predicted };

constexpr std::string_view name_of(Basis basis) {
  return basis == Basis::Measured ? "measured" : basis == Basis::Planned ? "planned" : "predicted";
}

// The median of some samples, between their 10th and 90th percentiles.
struct Spread {
  double median = 0;
  double low = 0;
  double high = 0;
};

Spread spread_of(std::vector<double> samples);

// Where the time of one call goes.
struct OpTimes {
  Basis basis = Basis::Predicted;
  std::vector<double> op_ms;  // one for each op of the graph
  // By instruction: the part of a delegate call that is in none of its nodes. Part of `rest_ms`.
  std::vector<double> delegate_overhead_ms;
  double rest_ms = 0;

  double total_ms() const;
  void scale_to(double ms);
};

// A Core ML model run on an Apple device.
struct DeviceTimes {
  std::string machine;               // "iPhone 16 Pro, iOS 26.5.2"
  std::optional<double> compile_ms;  // from the package to an .mlmodelc
  std::optional<double> first_load_ms;
  std::optional<double> cached_load_ms;
  std::optional<Spread> call_ms;
};

// A method run on this machine.
struct Measurement {
  int threads = 0;
  double load_ms = 0;
  double first_call_ms = 0;
  Spread call_ms;
  size_t calls = 0;
  double traced_call_ms = 0;
  OpTimes times;  // from traced calls, scaled to the untraced median
};

}  // namespace modelwhy
