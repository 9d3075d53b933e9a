#include <algorithm>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/report_files.h"
#include "cli/warnings.h"
#include "tasks/usable_evidence.h"

namespace modelwhy {
namespace {

class OpsCommand : public Command {
 public:
  Help help() const override {
    return {"ops", "List each op: where it runs, at what cost, and why there",
            "modelwhy ops model.mlpackage --by type"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kAnyModel),
            evidence_flags(model_),
            output_.flags(),
            reports_.flag(),
            by_flag(by_),
            workload_flag(model_),
            input_flags(model_),
            target_flag(model_, "The processor that a .pte's times are predicted for"),
            coreml_flags(model_)};
  }

  std::string run() override {
    reports_.group_by(by_);
    return with_usable_evidence(model_, [&](const ModelOptions& usable, const Warnings& left_out) {
      return are_all_stacks(positionals_of(usable)) ? run_on_stacks(usable, left_out)
                                                    : run_on_ops(usable, left_out);
    });
  }

 private:
  using Warnings = std::vector<std::string>;

  std::string run_on_ops(const ModelOptions& usable, const Warnings& left_out) const {
    const Whole<OpListing> result = reports_.of(
        files_of(model_), [&] { return with_warnings(list_ops(usable), left_out); },
        [&](const auto& whole) { return describe(whole, by_); });
    warn_of(result);
    return output_.of([&] { return ops_json(result, by_); }, [&] { return describe(result, by_); });
  }

  std::string run_on_stacks(const ModelOptions& usable, const Warnings& left_out) const {
    const StackProfile result = reports_.of(files_of(model_), [&] {
      StackProfile sampled = profile_stacks(positionals_of(usable));
      std::ranges::copy(left_out, std::back_inserter(sampled.stacks.warnings));
      return sampled;
    });
    for (const std::string& warning : result.stacks.warnings) warn(warning);
    return output_.of([&] { return stack_frames_json(result, by_); },
                      [&] { return describe(result, by_); });
  }

  ModelOptions model_;
  Output output_;
  ReportFiles reports_{"ops"};
  std::string by_;
};

}  // namespace

std::unique_ptr<Command> ops_command() { return std::make_unique<OpsCommand>(); }

}  // namespace modelwhy
