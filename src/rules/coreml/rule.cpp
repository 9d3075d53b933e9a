#include "rules/coreml/rule.h"

namespace modelwhy::coreml {

Severity severity_of(const Loss& loss) {
  constexpr double kTrifleMs = 0.1;  // less than one switch is charged
  constexpr double kHeavyMs = 1;
  const double ms = loss.ms.value_or(kHeavyMs);
  if (loss.share < kMediumShare || ms < kTrifleMs) return Severity::Low;
  return loss.share < kHighShare || ms < kHeavyMs ? Severity::Medium : Severity::High;
}

std::string avoid_ane_code(const Program& program) {
  if (program.is_in_pte)
    return "specs = CoreMLBackend.generate_compile_specs(compute_unit=ct.ComputeUnit.CPU_AND_GPU)";
  return "model = ct.models.MLModel(path, compute_units=ct.ComputeUnit.CPU_AND_GPU)\n"
         "# Swift: configuration.computeUnits = .cpuAndGPU";
}

}  // namespace modelwhy::coreml
