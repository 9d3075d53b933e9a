#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/work.h"
#include "cost/coreml/support.h"
#include "profile/profile.h"

namespace modelwhy::coreml {

// Where one op runs, and at what cost.
struct Placement {
  std::optional<Device> device;  // none for an op of ExecuTorch, or a stage without layers
  std::optional<DeviceSet> supported;
  Refusal refusal;
  std::optional<Work> work;
  PerDevice<double> estimate_ms;  // on each device, as if it supported the op
  std::optional<double> time_ms;
  std::optional<double>
      share;  // of the ops' times, without the fixed charges, as in Core ML's plan
  Basis basis = Basis::Predicted;
  std::string disagreement;  // what was predicted, if a record says otherwise
};

// A change of device between two ops of one stage.
struct Switch {
  size_t last_op = 0;
  size_t next_op = 0;
};

struct Plan {
  std::vector<Placement> ops;    // one for each op of the program
  std::vector<DeviceSet> units;  // one for each stage
  Basis basis = Basis::Predicted;

  double ops_ms() const;
  void share_out();
};

// `units` replaces the compute units that each stage is loaded with.
Plan predict_plan(const Program& program, const Chip& chip, std::optional<DeviceSet> units);

// The ops of a stage that the planner places: all but those that expand weights.
std::vector<size_t> planned_ops(const Program& program, const Stage& stage);

// Gives each op that expands a weight the device of the first op that uses it.
void place_weights(const Program& program, Plan& plan);

std::vector<Switch> switches_in(const Program& program, const Plan& plan);
double fixed_charges_ms(const Program& program, const Plan& plan, const Chip& chip);

// The planner's total for its best assignment, if the Neural Engine also took the ops in
// `accepted`.
double best_total_ms(const Program& program, const Plan& plan, const Chip& chip,
                     const std::vector<bool>& accepted);

}  // namespace modelwhy::coreml
