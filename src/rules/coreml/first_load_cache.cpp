#include <algorithm>

#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr const char* kCacheTerms =
    "The result is cached under the path of the .mlmodelc, for this program and this build of the "
    "system, so it is paid once. "
    "Do not compare a first load with a later one.";

Sign in_pte(bool is_compiled) {
  if (is_compiled) {
    return {.message =
                "The Core ML model is stored compiled, but the first load still specialises it for "
                "the device. That is paid once, and then cached.",
            .advice =
                "Load the model once in the background after an install or an update, and time "
                "only later loads."};
  }
  return {.message =
              "The Core ML package is stored uncompiled. The first load compiles it to an "
              ".mlmodelc, which is the short step, and then "
              "specialises that for the device, which is the long one. Precompiling saves only the "
              "first step. The device compile is "
              "paid once, and then cached, so do not compare a first load with a later one.",
          .advice =
              "To precompile, export on a Mac: the exporter must load the model, and where it "
              "cannot it fails with \"This model was not loaded or compiled with the Core ML "
              "Framework.\" or, in older releases, on 'get_compiled_model_path'.",
          .code =
              "compiled = CoreMLBackend.MODEL_TYPE.COMPILED_MODEL\n"
              "specs = CoreMLBackend.generate_compile_specs(model_type=compiled)"};
}

Sign on_its_own(bool is_compiled) {
  Sign sign{.message = fmt::format("An ML Program is specialised for the device on its first load, "
                                   "which can take minutes. {}",
                                   kCacheTerms),
            .advice =
                "Keep the .mlmodelc at one fixed path, and load it once in the background after an "
                "install or an update.",
            .code = "model = ct.models.CompiledMLModel(\"model.mlmodelc\")  # on a Mac"};
  if (is_compiled) return sign;
  sign.message +=
      " Loading the package itself compiles to a new path each time, and always misses the cache.";
  sign.advice =
      "Compile once, and keep the cache warm by loading that .mlmodelc from one fixed path.";
  sign.code =
      "ct.models.utils.compile_model(path, \"model.mlmodelc\")  # once, on a Mac\n" + sign.code;
  return sign;
}

Signs find_first_load_cache(const Context& context) {
  const Program& program = context.program;
  const bool is_specialised = std::ranges::any_of(
      context.plan.ops, [](const Placement& op) { return op.device && op.device != Device::Cpu; });
  if (program.graph.values.empty() && !context.times) return {};
  if (!program.has(Form::Program) || (!is_specialised && !program.is_in_pte && !context.times))
    return {};
  const bool is_compiled =
      program.graph.values.empty() || std::ranges::all_of(program.stages, &Stage::is_compiled);
  Sign sign = program.is_in_pte ? in_pte(is_compiled) : on_its_own(is_compiled);
  sign.severity = Severity::Note;
  sign.certainty = Certainty::Certain;
  sign.evidence =
      "Apple's example loads in 15.3 and then 17.7 s from a package, but in 14.7 and then 0.1 s "
      "from a fixed .mlmodelc.";
  if (const auto& times = context.times; times && times->first_load_ms && times->cached_load_ms) {
    sign.evidence =
        fmt::format("On {} the first load took {}, and a cached one {}.", times->machine,
                    format_ms(*times->first_load_ms), format_ms(*times->cached_load_ms));
  }
  return {sign};
}

}  // namespace

const Rule kFirstLoadCache = {
    {"first-load-cache", "Core ML", "What the first load pays, and how to pay it once.",
     "Compiling a package to an .mlmodelc is quick. Loading that then specialises it for the "
     "device, and the result is cached under "
     "its full path, the name of the process and the build of the system. A package that is "
     "compiled to a new path at each start, as "
     "in Python, never finds the cache; nor does ONNX Runtime without `ModelCacheDirectory`. The "
     "system may purge it. Source: "
     "[model "
     "prediction](https://apple.github.io/coremltools/docs-guides/source/model-prediction.html).",
     "Load one .mlmodelc from one fixed path."},
    find_first_load_cache};

}  // namespace modelwhy::coreml
