#include <algorithm>

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

std::vector<const Input*> flexible_inputs(const Program& program) {
  std::vector<const Input*> inputs;
  for (const Stage& stage : program.stages) {
    for (const Input& input : stage.inputs) {
      if (stage.form != Form::Opaque && input.is_flexible()) inputs.push_back(&input);
    }
  }
  return inputs;
}

// Ops that compute sizes, and those that take a size from them.
std::vector<OpId> dynamic_ops(const Context& context) {
  std::vector<bool> is_size(context.program.graph.values.size());
  return context.select([&](const Node& node, const Placement&) {
    const bool reads_size =
        node.type() == "shape" ||
        std::ranges::any_of(node.op().inputs, [&](ValueId id) { return is_size[id]; });
    for (const ValueId id : node.op().outputs) {
      const Value& output = context.program.graph[id];
      is_size[id] = reads_size && (node.type() == "shape" || !output.data.empty() ||
                                   (output.dtype == DType::I32 && output.rank() <= 1));
    }
    return reads_size;
  });
}

// The rule claims the ops that it lists, so it leaves out those with a refusal of their own.
std::vector<OpId> accepted_heavy_ops(const Context& context) {
  std::vector<OpId> ops = context.heavy_ops();
  std::erase_if(ops, [&](OpId id) { return static_cast<bool>(context.plan.ops[id].refusal); });
  return ops;
}

std::string at_largest(const Context& context) {
  const double flops = total_flops(context.program);
  const Value* activation =
      context.largest == nullptr ? nullptr : largest_activation(*context.largest);
  if (activation == nullptr || flops == 0 || total_flops(*context.largest) <= flops) return "";
  const double growth = total_flops(*context.largest) / flops;
  return fmt::format(
      " At the largest shape a call is {:.{}f} times the work, and one activation takes {}.",
      growth, growth < 10 ? 1 : 0, format_bytes(static_cast<double>(activation->bytes())));
}

std::string fixed_input_code(const Input& input) {
  std::vector<std::string> sizes;
  for (const int64_t size : input.shape)
    sizes.push_back(std::to_string(std::max<int64_t>(size, 1)));
  return fmt::format("ct.{}(name={:?}, shape=({}{}){})",
                     input.is_image ? "ImageType" : "TensorType", input.name, join(sizes, ", "),
                     sizes.size() == 1 ? "," : "",
                     input.is_image || is_float(input.dtype) ? "" : ", dtype=np.int32");
}

// `ct.convert` takes all the inputs, in the order of the source's arguments.
std::string fixed_inputs_code(const Program& program) {
  constexpr size_t kMostListed = 8;
  std::vector<Input> inputs = program.stages.at(0).inputs;
  std::erase_if(inputs, [](const Input& input) { return input.is_state; });
  if (program.is_in_pte || inputs.empty() || inputs.size() > kMostListed) return "";
  std::ranges::stable_sort(inputs, {}, &Input::position);
  std::vector<std::string> lines;
  lines.reserve(inputs.size());
  for (const Input& input : inputs) lines.push_back(fixed_input_code(input));
  return fmt::format("inputs = [{}]", join(lines, ",\n          "));
}

// Whether the planner would choose the Neural Engine at any shape, if the range let it.
bool range_matters(const Context& context) {
  const auto is_on_ane = [](const Placement& op) { return op.device == Device::Ane; };
  if (context.largest == nullptr || std::ranges::any_of(context.plan.ops, is_on_ane)) return true;
  const Plan plan = predict_plan(*context.largest, context.chip, context.plan.units[0]);
  std::vector<bool> accepted(plan.ops.size());
  const double refused_ms = best_total_ms(*context.largest, plan, context.chip, accepted);
  for (size_t i = 0; i < accepted.size(); ++i)
    accepted[i] = plan.ops[i].refusal.cause == Cause::Shape;
  return best_total_ms(*context.largest, plan, context.chip, accepted) < refused_ms;
}

Sign of_range(const Context& context, const Input& input) {
  std::vector<OpId> ops = context.refused_for(Cause::Shape);
  const std::optional<Loss> loss =
      ops.empty() ? std::nullopt : std::optional(context.loss_from_refusing(ops));
  if (ops.empty()) ops = accepted_heavy_ops(context);
  return {
      .severity = range_matters(context) ? Severity::Medium : Severity::Low,
      .certainty = Certainty::Likely,
      .headline = fmt::format(
          "Input '{}' has a range of shapes, which loses the Neural Engine away from the default",
          input.name),
      .message = fmt::format("Input '{}' takes any shape in {}. Core ML prepares only the default, "
                             "{}; other shapes are prepared as they "
                             "come, and leave the Neural Engine.{}",
                             input.name, input.allowed_shapes(), format_shape(input.default_shape),
                             at_largest(context)),
      .evidence =
          "In one report 375 calls a second fell to 60-100 away from the default; in another the "
          "Neural Engine was never used.",
      .advice =
          context.program.is_in_pte
              ? "Export without dynamic_shapes, once for each shape, as methods of one file."
              : "A fixed shape is fastest, since the converter can optimise its graph further, "
                "and enumerated shapes come next. If the range must stay, load with "
                "`optimizationHints.reshapeFrequency = .infrequent` (iOS 17.4).",
      .code = fixed_inputs_code(context.program),
      .ops = ops,
      .loss = loss};
}

Sign of_enumeration(const Context& context, const Input& input) {
  return {.severity = Severity::Low,
          .certainty = Certainty::Suspected,
          .headline = fmt::format("Input '{}' has enumerated shapes", input.name),
          .message = fmt::format("Input '{}' takes {}. Core ML can prepare each of these for the "
                                 "Neural Engine, so they generally beat a "
                                 "range, but the converter optimises a fixed graph further (which "
                                 "is why that takes longer to convert).{}",
                                 input.name, input.allowed_shapes(), at_largest(context)),
          .evidence =
              "Apple recommends enumerated shapes, yet in one report from 2023 they took 175 ms "
              "against 20 ms fixed.",
          .advice = "Time a fixed shape against this file.",
          .code = fixed_inputs_code(context.program),
          .ops = accepted_heavy_ops(context)};
}

Sign of_dynamic_ops(const Context& context, const std::vector<OpId>& ops) {
  const Loss loss = context.loss_from_refusing(ops);
  return {.severity = severity_of(loss),
          .certainty = Certainty::Likely,
          .headline = fmt::format("Flexible shapes leave {} that the Neural Engine does not take",
                                  count_of(ops.size(), "dynamic op")),
          .message = fmt::format("Sizes are computed or used at run time by {} ({}), which the "
                                 "Neural Engine does not take.",
                                 count_of(ops.size(), "op"), context.census(ops)),
          .evidence =
              "Apple documents that dynamic ops, such as a reshape to a computed shape, lose the "
              "Neural Engine.",
          .advice =
              "Convert once for each length, or reshape with constants and one -1 in place of "
              "sizes read from a tensor.",
          .ops = ops,
          .loss = loss};
}

Signs find_flexible_shapes(const Context& context) {
  const std::vector<const Input*> inputs = flexible_inputs(context.program);
  if (inputs.empty()) return {};
  const auto ranged = std::ranges::find_if(inputs, &Input::is_ranged);
  Signs signs = {ranged == inputs.end() ? of_enumeration(context, *inputs[0])
                                        : of_range(context, **ranged)};
  if (const std::vector<OpId> ops = dynamic_ops(context); !ops.empty()) {
    if (!signs[0].loss) signs[0].ops.clear();
    signs.push_back(of_dynamic_ops(context, ops));
  }
  const Input& named = ranged == inputs.end() ? *inputs[0] : **ranged;
  signs.back().fix_flags = usable_fix_flags(
      context.program, fmt::format("--shape {}={}", named.name, format_shape(named.shape)));
  const auto is_unbounded = [](const Input* input) {
    return std::ranges::any_of(input->ranges, [](SizeRange range) { return range.high < 0; });
  };
  const bool is_tiny = context.is_tiny() && std::ranges::none_of(inputs, is_unbounded);
  if (is_tiny || context.heavy_ops().empty() || !context.may_use_ane()) {
    for (Sign& sign : signs) sign.severity = Severity::Low;
  }
  return signs;
}

}  // namespace

const Rule kFlexibleShapes = {
    {"flexible-shapes", "Core ML", "Inputs are ranged or enumerated, and may leave dynamic ops.",
     "Core ML specialises a model for its shapes. A range gets the Neural Engine only at its "
     "default shape ([report](https://github.com/apple/coremltools/issues/2370)), or not at all "
     "([report](https://github.com/apple/coremltools/issues/1764)). Enumerated shapes can keep it, "
     "unless ops compute sizes at run time, and are not always a fix "
     "([report](https://github.com/apple/coremltools/issues/1909)). `--shape` shows the plan at "
     "another shape.",
     "Convert at fixed shapes, one model or function for each. Padding an input to a fixed size is "
     "not exact in general.",
     "", "`--shape NAME=SHAPE` fixes the inputs, and folds away the ops that compute sizes."},
    find_flexible_shapes,
    true};

}  // namespace modelwhy::coreml
