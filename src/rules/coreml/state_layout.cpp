#include <algorithm>

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kRowElements = 32;  // the Neural Engine pads a last axis to 64 bytes

bool is_misaligned(const Value* value) {
  return value->storage == Storage::State && value->rank() > 1 &&
         shape_of(*value).back() % kRowElements != 0;
}

void find_misaligned(const Context& context, Signs& signs) {
  const std::vector<OpId> ops = context.select([](const Node& node, const Placement&) {
    return node.family() == Family::State && std::ranges::any_of(node.inputs(), is_misaligned);
  });
  if (ops.empty()) return;
  const std::vector<const Value*> inputs = context.node(ops[0]).inputs();
  const Value& state = **std::ranges::find_if(inputs, is_misaligned);
  signs.push_back(
      {.severity = Severity::Medium,
       .headline =
           fmt::format("State '{}' has a width that the Neural Engine may reject", state.name),
       .message = fmt::format("State '{}' is {}, and its last axis is not a multiple of {}. The "
                              "Neural Engine may reject the whole model.",
                              state.name, state.describe(), kRowElements),
       .evidence = "In one report a width of 270 failed and 256 worked (coremltools issue 2631).",
       .advice = fmt::format("Pad the last axis of each state to a multiple of {}, slice it where "
                             "it is read, and pad what is written to it.",
                             kRowElements),
       .code = fmt::format(
           "self.register_buffer(\"state\", torch.zeros(*shape[:-1], {}, dtype=torch.float16))",
           align_up(state.shape.back(), kRowElements)),
       .ops = ops});
}

void find_moving_writes(const Context& context, Signs& signs) {
  const auto writes_state = [](const Node& user) { return user.family() == Family::State; };
  const std::vector<OpId> ops = context.select([&](const Node& node, const Placement&) {
    const bool moves = node.type() == "slice_update"
                           ? node.is_computed("begin") || node.is_computed("end")
                           : node.family() == Family::Scatter && node.is_computed("indices");
    return moves && !node.op().outputs.empty() &&
           std::ranges::any_of(context.users_of(node.op().outputs[0]), writes_state);
  });
  if (ops.empty()) return;
  signs.push_back(
      {.severity = Severity::Medium,
       .headline = "A cache is written at a run-time position, which the Neural Engine may reject",
       .message = fmt::format("A state is written at a position that is computed at run time ({}). "
                              "The Neural Engine refuses such "
                              "int32 bounds, and may reject the whole model.",
                              context.census(ops)),
       .evidence = "One such model was rejected; in a related one, a cache owned by the caller was "
                   "about 40% faster a step.",
       .advice = "Pass the cache in as an input, return the new keys and values, and let the "
                 "caller store them.",
       .code = "keys = torch.cat([past_keys, new_keys], dim=-2)  # past_keys is an input\n"
               "values = torch.cat([past_values, new_values], dim=-2)",
       .ops = ops,
       .loss = context.loss_from_refusing(ops)});
}

Signs find_state_layout(const Context& context) {
  if (!context.may_use_ane() || context.heavy_ops().empty()) return {};
  Signs signs;
  find_misaligned(context, signs);
  find_moving_writes(context, signs);
  return signs;
}

}  // namespace

const Rule kStateLayout = {
    {"state-layout", "Core ML", "A state or cache has a form that the Neural Engine rejects.",
     "State alone is no fault. Two forms are reported to lose the Neural Engine: a last axis that "
     "is not a multiple of 32 "
     "([report](https://github.com/apple/coremltools/issues/2631)), and a cache written at a "
     "position that is an input "
     "([report](https://github.com/FluidInference/mobius/pull/77); the sign is assumed).",
     "Pad the last axis to a multiple of 32. Let the caller own a cache that is written at a "
     "moving position."},
    find_state_layout,
    true};

}  // namespace modelwhy::coreml
