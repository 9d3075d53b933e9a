#include "report/describe/findings.h"

#include <fmt/format.h>

#include <filesystem>

#include "base/privacy.h"
#include "base/text.h"
#include "report/describe/subject.h"
#include "report/describe/timings.h"
#include "rules/catalog.h"
#include "rules/runtime/diagnose.h"

namespace modelwhy {
namespace {

// Without an ETRecord there is no source line, and a module is only a number.
std::string origin_in_source(const OpRow& row) {
  return row.source.empty() ? "" : row.module + " " + file_name_of(row.source);
}

Lines example_of(const OpRow& row, const OpTable& ops) {
  return {fmt::format("#{}", row.index), row.type,
          ops.planning  ? row.device
          : row.time_ms ? format_ms(*row.time_ms)
                        : "",
          shapes_of(row), origin_in_source(row)};
}

// Core ML's estimates are not timings, so its findings give only a share.
std::string cost_in_words(const Finding& finding, const OpTable& ops) {
  Lines parts;
  if (finding.time_ms && !ops.planning) parts.push_back(format_ms(*finding.time_ms));
  if (finding.share) parts.push_back(format_share(*finding.share) + " of a call");
  return join(parts, ", ");
}

}  // namespace

std::string data_flags(const ModelOptions& options) {
  std::string flags;
  for (const std::string& path : options.data_paths) flags += " --data " + shell_path(path);
  return flags;
}

NextSteps::NextSteps(const std::string& model, const ModelOptions& options, bool is_recording)
    : model_(shell_path(model)), is_recording_(is_recording) {
  std::filesystem::path output = model.substr(0, model.find_last_not_of('/') + 1);
  // A report that hides the model's folder must hide it here too.
  if (without_private_folders(model) == file_name_of(model)) output = output.filename();
  output.replace_extension(".fast" + output.extension().string());
  fix_ = fmt::format("modelwhy fix {} -o {}{}", model_, shell_path(output), data_flags(options));
}

std::vector<Card::Remark> NextSteps::remarks_on(const Finding& finding, bool is_coreml) const {
  const bool is_of_run = runtime_rules::is_of_run(finding) || finding.holds_for_any_model;
  const RuleDoc rule = find_rule(finding.id);
  const bool has_flag = !finding.fix_flags.empty();
  std::vector<Card::Remark> remarks;
  if (!is_of_run && !is_recording_ && !model_.empty()) {
    const std::string repair = !finding.fixable
                                   ? std::string(has_flag ? rule.repair_on_request : "")
                               : has_flag ? rule.all_repairs()
                                          : std::string(rule.repair);
    remarks.push_back({"With `fix`", repair.empty() ? "Not repaired." : repair});
  }
  if (!finding.advice.empty())
    remarks.push_back({is_coreml || is_of_run ? "Remedy" : "In the source", finding.advice,
                       split(finding.code, '\n')});
  if (model_.empty()) return remarks;
  if (is_of_run) {
    remarks.push_back({"More", "", {"modelwhy rules " + finding.id}});
  } else if (is_recording_) {
    remarks.push_back({"Next", "", {"modelwhy MODEL " + model_}});
  } else if (finding.fixable || has_flag) {
    remarks.push_back({"Next", "", {has_flag ? fix_ + " " + finding.fix_flags : fix_}});
  } else {
    remarks.push_back(
        {"After a new export", "", {fmt::format("modelwhy compare {} NEW_MODEL", model_)}});
  }
  return remarks;
}

Card card_of(const Finding& finding, const OpTable& ops, const NextSteps& next, bool in_full) {
  const size_t most_examples = in_full ? 20 : 3;
  Card card{.id = finding.id,
            .severity = finding.severity,
            .cost = cost_in_words(finding, ops),
            .basis = word_for(ops.basis),
            .message = finding.message,
            .remarks = next.remarks_on(finding, ops.planning.has_value()),
            .is_brief = finding.severity > Severity::Medium && !in_full};
  card.ops.reserve(finding.ops.size());
  for (const OpId op : finding.ops) {
    const OpRow& row = ops.row_of(op);
    card.ops.push_back(&row - ops.rows.data());
    if (card.examples.size() < most_examples) card.examples.push_back(example_of(row, ops));
  }
  if (finding.certainty && finding.severity != Severity::Note) {
    card.remarks.insert(
        card.remarks.begin(),
        {"How sure", fmt::format("{}. {}", name_of(*finding.certainty), finding.evidence)});
  }
  return card;
}

}  // namespace modelwhy
