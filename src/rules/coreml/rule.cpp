#include "rules/coreml/rule.h"

#include <array>

namespace modelwhy::coreml {
namespace {

std::string loading_code(const Program& program, std::string_view units, std::string_view swift) {
  if (program.is_in_pte)
    return fmt::format(
        "specs = CoreMLBackend.generate_compile_specs(compute_unit=ct.ComputeUnit.{})", units);
  const bool is_compiled = std::ranges::any_of(program.stages, &Stage::is_compiled);
  return fmt::format(
      "model = ct.models.{}MLModel(path, compute_units=ct.ComputeUnit.{}{})\n"
      "# Swift: configuration.computeUnits = .{}",
      is_compiled ? "Compiled" : "", units,
      program.functions.size() > 1 ? fmt::format(", function_name={:?}", program.graph.name) : "",
      swift);
}

}  // namespace

Severity severity_of(const Loss& loss) {
  constexpr double kTrifleMs = 0.1;  // less than one switch is charged
  constexpr double kHeavyMs = 1;
  const double ms = loss.ms.value_or(kHeavyMs);
  if (loss.share < kMediumShare || ms < kTrifleMs) return Severity::Low;
  return loss.share < kHighShare || ms < kHeavyMs ? Severity::Medium : Severity::High;
}

bool is_editable(const Context& context, OpId op) {
  const Stage* stage = context.program.stage_of(op);
  return stage != nullptr && is_editable(*stage) && context.program.graph.ops[op].depth == 0;
}

std::string usable_fix_flags(const Program& program, const std::string& flag) {
  const bool takes_flag =
      flag.starts_with("--allow") || (!program.is_in_pte && program.stages.size() == 1);
  const auto can_edit = [](const Stage& stage) { return is_editable(stage); };
  if (!takes_flag || std::ranges::none_of(program.stages, can_edit)) return "";
  const bool names_function = program.functions.size() > 1 && flag.starts_with("--shape");
  return names_function ? flag + " --method " + program.graph.name : flag;
}

std::string avoid_ane_code(const Program& program) {
  return loading_code(program, "CPU_AND_GPU", "cpuAndGPU");
}

std::string cpu_only_code(const Program& program) {
  return loading_code(program, "CPU_ONLY", "cpuOnly");
}

std::string_view narrow_kernels_code(const Node& conv) {
  constexpr int64_t kPartWidth = 8;
  const Ints kernel = conv.kernel();
  if (conv.type() != "conv" || kernel.size() > 2 || kernel.back() <= kPartWidth ||
      std::ranges::max(conv.strides()) > 1 ||
      std::ranges::max(conv.ints("dilations", kernel.size(), 1)) > 1)
    return "";
  static const auto code_with = [](std::string_view function) {
    return fmt::format(
        "rest = width - kernel_width  # pad x first, and add the bias after\n"
        "y = sum(F.{}(x[..., i : min(i + 8, kernel_width) + rest], weight[..., i : i + 8],\n"
        "                 groups=groups) for i in range(0, kernel_width, 8))",
        function);
  };
  static const std::array codes = {code_with("conv1d"), code_with("conv2d")};
  return codes.at(kernel.size() - 1);
}

std::string_view small_averages_code(const Node& pool) {
  const auto is_whole = [&] {
    return size_of(pool.output(), -1) * size_of(pool.output(), -2) == 1;
  };
  return if_known(is_whole).value_or(true)
             ? "x = x.mean((2, 3), keepdim=True)"
             : "x = F.avg_pool2d(F.avg_pool2d(x, 7), 4)  # for F.avg_pool2d(x, 28)";
}

}  // namespace modelwhy::coreml
