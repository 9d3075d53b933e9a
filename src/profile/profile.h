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

// Whether the device was busy. Quiet recordings of Whisper and MiniLM had stalls of up to 2% of a
// call, and a busy one of ResNet-18 had 55%. A thread that loses its core waits for milliseconds.
constexpr bool is_stalled(double stall_ms, double call_ms) {
  return stall_ms >= 0.1 * call_ms && stall_ms >= 0.5;
}

// Where the time of one call goes.
struct OpTimes {
  Basis basis = Basis::Predicted;
  std::vector<double> op_ms;      // one for each op of the graph
  std::vector<double> op_low_ms;  // the 10th percentiles, where they are known
  // By instruction: the part of a delegate call that is in none of its nodes. Part of `rest_ms`.
  std::vector<double> delegate_overhead_ms;
  double rest_ms = 0;
  // What a typical call spends inside ops beyond their medians, because each call is held up in
  // other ops. Part of `rest_ms`, of which the remainder is between ops.
  double stall_ms = 0;

  double total_ms() const;
  // The ops of a stalled run keep their times as long as the stalls can take up the difference.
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

// What a machine can do at best, as measured through the runtime. Rates are per second.
struct PeakRates {
  double flops = 0;
  double int8_ops = 0;  // 0 if the model has no use for it
  double memory_bytes = 0;
  double cache_bytes = 0;
};

// How the runtime is set up.
struct Setting {
  int threads = 0;         // 0: all usable cores, or not known
  bool is_mapped = false;  // the file is mapped, not read
  bool caches_weights = false;
};

// One of several settings that were timed in turns.
struct Variant {
  Setting setting;
  double load_ms = 0;
  double first_call_ms = 0;
  Spread call_ms;
  double ratio = 1;  // its time over the first variant's
  double peak_bytes = 0;
};

// All the calls in a recording, of every method.
struct Tally {
  size_t calls = 0;
  double total_ms = 0;
  std::optional<double> idle_ms;  // between them
  std::optional<double> load_ms;  // of all methods
};

// A method that was run, here or elsewhere.
struct Measurement {
  std::string recorded_in;  // the file that it was read from, if any
  std::string machine;      // the device that it was just run on; empty for this machine
  std::string runner;       // "executorch 1.6.0 for Python"; empty for the bundled one
  int threads = 0;
  int cores = 0;  // that the process may use
  std::optional<double> load_ms;
  std::optional<double> first_call_ms;
  Spread call_ms;
  size_t calls = 0;  // the later ones; 0 if not known
  double traced_call_ms = 0;
  OpTimes times;  // from traced calls, scaled to `call_ms`
  std::optional<Tally> tally;
  std::optional<PeakRates> limits;
  std::vector<Variant> variants;
  size_t loads = 1;  // in `load_ms`: a recording may not show which is this method's

  bool is_of_this_machine() const { return recorded_in.empty() && machine.empty(); }
};

}  // namespace modelwhy
