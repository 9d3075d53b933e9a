#include "formats/coreml/write/inline_weights.h"

#include <set>

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr double kLowBytes = 64e3;
constexpr double kMediumBytes = 500e3;
constexpr double kHighBytes = 20e6;

constexpr std::string_view kRewritingCode =
    "from coremltools.converters.mil.frontend.milproto.load import load\n"
    "old = ct.models.MLModel(path, skip_model_load=True)\n"
    "spec = old.get_spec()\n"
    "program = load(spec, spec.specificationVersion, old.weights_dir or \"\")\n"
    "ct.convert(program, pass_pipeline=ct.PassPipeline.EMPTY, skip_model_load=True,\n"
    "           minimum_deployment_target=ct.target(spec.specificationVersion),\n"
    "           compute_precision=ct.precision.FLOAT32).save(\"rewritten.mlpackage\")";

// That code reads one function of a package, and keeps no more of an input than its shape and type.
bool survives_rewriting(const Program& program) {
  const auto is_plain = [](const Input& input) {
    return !input.is_flexible() && !input.is_image && !input.is_state;
  };
  return !program.is_in_pte && program.stages.size() == 1 && program.functions.size() == 1 &&
         is_editable(program.stages[0]) && std::ranges::all_of(program.stages[0].inputs, is_plain);
}

Signs find_inline_weights(const Context& context) {
  std::set<const Value*> weights;
  const std::vector<OpId> ops = context.select([&](const Node& node, const Placement&) {
    const size_t before = weights.size();
    for (const Value* input : node.inputs()) {
      if (belongs_in_weight_file(*input)) weights.insert(input);
    }
    return weights.size() > before;
  });
  double bytes = 0;
  for (const Value* weight : weights) bytes += static_cast<double>(weight->bytes());
  if (bytes < kLowBytes) return {};
  const bool may_rewrite = survives_rewriting(context.program);
  return {
      {.severity = bytes >= kHighBytes     ? Severity::High
                   : bytes >= kMediumBytes ? Severity::Medium
                                           : Severity::Low,
       .certainty = Certainty::Certain,
       .headline =
           fmt::format("{} of weights stand in the program, and are parsed as text at every load",
                       format_bytes(bytes)),
       .message = fmt::format("The program itself holds {} ({}), in place of the weight file. "
                              "Compiled, they become text about four "
                              "times that size, which every load parses, cached or not.",
                              count_of(weights.size(), "weight"), format_bytes(bytes)),
       .evidence = "Moving 0.39 GB of weights to the weight file took one load from 101 s to 2.1 "
                   "s, and a cached one from 20.8 s to 0.2 s.",
       .advice = may_rewrite ? "Write the model again with coremltools, which moves the weights "
                               "and changes no value."
                             : "Run `modelwhy fix` on the package or .pte, before it is compiled. "
                               "That moves the weights and changes no value.",
       .code = std::string(may_rewrite ? kRewritingCode : ""),
       .ops = ops,
       .fixable = std::ranges::any_of(
           ops, [&](OpId id) { return is_editable(*context.program.stage_of(id)); })}};
}

}  // namespace

const Rule kInlineWeights = {
    {"inline-weights", "Core ML", "Large constants stand outside the weight file.",
     "A weight file is mapped, but constants in the program become text in model.mil, and are "
     "parsed at every load. ONNX Runtime "
     "writes such models; coremltools does not. Constants of 1,024 elements or more count, and the "
     "alarm starts at 500 kB. Source: "
     "[a measured "
     "case](https://github.com/christopherthompson81/vernacula/blob/05b8cb97/docs/"
     "coreml_onnx_playbook.md).",
     "Write the model again with coremltools, which moves the weights to the weight file.",
     "Moves them to the weight file, bit for bit, and stores equal ones once."},
    find_inline_weights};

}  // namespace modelwhy::coreml
