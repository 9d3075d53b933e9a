#pragma once

#include <functional>

#include "device/taps.h"
#include "evaluate/accuracy.h"

namespace modelwhy::quantize {

struct Samples {
  Calls calls;
  bool are_made_up = false;
  bool is_whole = true;  // false: they are for the segments between ops that cannot run here
};

// The numbers of samples, rising.
struct SampleSplit {
  std::vector<size_t> seen;  // by calibration
  std::vector<size_t> held_back;
};

// Holds a quarter back, or all if there are too few or nothing may be calibrated. A method with
// states takes its samples as one stream of calls, so the last are held back.
SampleSplit split_samples(size_t count, bool is_stream, bool may_calibrate);

// Runs forms of one method on its samples.
class Bench {
 public:
  using Observer = std::function<void(ValueId, const Value&)>;

  // The model must outlive it.
  Bench(const Model& model, const Graph& method, Samples samples, RunOptions run);

  bool is_made_up() const { return samples_.are_made_up; }
  bool has_states() const { return has_states_; }
  // None if the samples are made up, or too few to hold any back.
  size_t calibration_count() const { return split_.seen.size(); }
  size_t judged_count() const { return split_.held_back.size(); }
  // Weights and ranges are chosen on this machine. Only the judging is the device's.
  RunOptions choosing_options() const { return run_.here(); }

  // A form of the method as it runs here. It takes the samples.
  Graph runnable(Graph form) const;
  MethodFile written(Graph runnable, TempDir& scratch) const;

  // Shows these values of each call that is not held back, or of every call if none is.
  void observe(const Graph& form, const std::vector<ValueId>& taps, const Observer& observer) const;
  // Up to so many of those calls.
  Calls probes(size_t most) const;

  // The method's own outputs, on the samples that are held back.
  Calls judged_outputs(const Graph& form) const;
  // The same for a method of a file that has been written.
  Calls judged_outputs(const Model& file, const Graph& method) const;

 private:
  const std::vector<size_t>& observed() const {
    return split_.seen.empty() ? split_.held_back : split_.seen;
  }
  void play(const MethodFile& program, const RunOptions& run, const std::vector<size_t>& wanted,
            const std::function<void(Values)>& take) const;
  Calls outputs_of(const MethodFile& program) const;

  const Model& model_;
  Samples samples_;
  RunOptions run_;
  size_t outputs_;
  bool has_states_;
  SampleSplit split_;
};

}  // namespace modelwhy::quantize
