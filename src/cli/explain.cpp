#include <algorithm>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/lineup.h"
#include "cli/warnings.h"
#include "tasks/usable_evidence.h"

namespace modelwhy {
namespace {

class ExplainCommand : public TableCommand {
 public:
  ExplainCommand() : TableCommand("explain") {}

  Help help() const override {
    return {"explain", "Say why a model is slow (the default command)", "modelwhy model.pte"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kModelsOrFolder),
            evidence_flags(model_),
            {{.name = "--finding",
              .value = "ID",
              .help = "Show this finding's ops and remedy however low it is, or those of all",
              .take =
                  [&](const std::string& id) {
                    if (id != "all") find_rule(id);
                    in_full_.push_back(id);
                  },
              .is_list = true,
              .suggestions = rule_ids}},
            table_flag(),
            output_.flags(),
            reports_.flag(),
            timing_flags(model_),
            run_flags(model_),
            target_flag(model_, "The processor that a .pte's times are predicted for"),
            coreml_flags(model_)};
  }

  std::string run() override {
    if (wants_table()) return run_table();
    return with_usable_evidence(model_, [&](const ModelOptions& usable, const Warnings& left_out) {
      return are_all_stacks(positionals_of(usable)) ? run_on_stacks(usable, left_out)
                                                    : run_on_model(usable, left_out);
    });
  }

 private:
  using Warnings = std::vector<std::string>;

  std::string run_on_model(const ModelOptions& usable, const Warnings& left_out) const {
    const auto words = [&](const auto& whole) { return describe(whole, usable, in_full_); };
    const Whole<Explanation> result = reports_.of(
        files_of(model_), [&] { return with_warnings(explain(usable, usable.may_run), left_out); },
        words);
    warn_of(result);
    return output_.of([&] { return explanation_json(result); }, [&] { return words(result); });
  }

  std::string run_on_stacks(const ModelOptions& usable, const Warnings& left_out) const {
    const StackProfile result = reports_.of(files_of(model_), [&] {
      StackProfile sampled = profile_stacks(positionals_of(usable));
      std::ranges::copy(left_out, std::back_inserter(sampled.stacks.warnings));
      return sampled;
    });
    for (const std::string& warning : result.stacks.warnings) warn(warning);
    return output_.of(result, stack_profile_json);
  }

  Lines in_full_;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace modelwhy
