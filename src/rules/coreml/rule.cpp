#include "rules/coreml/rule.h"

namespace modelwhy::coreml {

Severity severity_of(const Loss& loss) {
  constexpr double kTrifleMs = 0.1;  // less than one switch is charged
  constexpr double kHeavyMs = 1;
  const double ms = loss.ms.value_or(kHeavyMs);
  if (loss.share < kMediumShare || ms < kTrifleMs) return Severity::Low;
  return loss.share < kHighShare || ms < kHeavyMs ? Severity::Medium : Severity::High;
}

bool is_editable(const Evidence& evidence, OpId op) {
  const Stage* stage = evidence.program.stage_of(op);
  return stage != nullptr && is_editable(*stage) && evidence.program.graph.ops[op].depth == 0;
}

std::string or_fix_with(const Program& program, const std::string& flag) {
  const bool takes_flag =
      flag.starts_with("--allow") || (!program.is_in_pte && program.stages.size() == 1);
  const auto can_edit = [](const Stage& stage) { return is_editable(stage); };
  if (!takes_flag || std::ranges::none_of(program.stages, can_edit)) return "";
  return fmt::format(" From the file alone: `modelwhy fix MODEL -o OUT {}`.", flag);
}

std::string avoid_ane_code(const Program& program) {
  if (program.is_in_pte)
    return "specs = CoreMLBackend.generate_compile_specs(compute_unit=ct.ComputeUnit.CPU_AND_GPU)";
  return "model = ct.models.MLModel(path, compute_units=ct.ComputeUnit.CPU_AND_GPU)\n"
         "# Swift: configuration.computeUnits = .cpuAndGPU";
}

}  // namespace modelwhy::coreml
