#include "tasks/explain.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "rules/executorch/diagnose.h"
#include "tasks/coreml_explain.h"
#include "tasks/profile.h"

namespace modelwhy {
namespace {

std::string summary_of(const std::vector<Finding>& findings, const OpTable& ops) {
  const char* about = ops.basis == Basis::Measured ? "" : "An estimated ";
  const auto is_serious = [](const Finding& finding) {
    return finding.severity <= Severity::Medium;
  };
  const auto serious = std::ranges::count_if(findings, is_serious);
  if (serious > 0) {
    const Finding& first = findings[0];
    double others = 0;
    for (size_t i = 1; i < findings.size(); ++i)
      others += is_serious(findings[i]) ? findings[i].share.value_or(0) : 0;
    const std::string rest = serious == 1 ? ""
                                          : fmt::format(", and {} to {}", format_share(others),
                                                        count_of(serious - 1, "other cause"));
    return fmt::format("{}{} of each call goes to {}{}.", about,
                       format_share(first.share.value_or(0)), first.subject, rest);
  }
  const std::vector<OpGroup> types = group_ops(ops, "type");
  if (types.empty()) return "Nothing to fix: the method has no ops.";
  return fmt::format("Nothing {}to fix. {}{} of each call goes to {}.",
                     findings.empty() ? "" : "major ", about, format_share(types[0].share),
                     count_of(types[0].count, types[0].name + " op"));
}

}  // namespace

Explanation explain(const ModelOptions& options, bool may_run) {
  Subject subject = open_subject(options);
  if (!subject.pte || subject.program) return explain_coreml(std::move(subject), options);
  const Model& model = *subject.pte;
  const Graph& method = model.method(options.method);
  Explanation result{.overview = overview_of(model, method)};
  if (may_run) {
    const Values inputs = example_inputs(method, options.inputs);
    try {
      result.measurement = measure_method(model, method, inputs, options.run);
    } catch (const Error& error) {
      result.not_run = error.what();
    }
  }
  const OpTimes times = result.measurement ? result.measurement->times : predicted_times(method);
  result.ops = executorch_op_table(method, times);
  result.findings = executorch_rules::diagnose(method, times);
  result.summary = summary_of(result.findings, result.ops);
  return result;
}

OpListing list_ops(const ModelOptions& options) {
  Subject subject = open_subject(options);
  if (!subject.pte || subject.program) return list_coreml_ops(std::move(subject), options);
  const Model& model = *subject.pte;
  if (!options.inputs.shapes.empty())
    fail("{}: --shape applies to its runs; `ops` costs it at its largest shapes", model.path);
  const Graph& method = model.method(options.method);
  return {overview_of(model, method), executorch_op_table(method, predicted_times(method))};
}

}  // namespace modelwhy
