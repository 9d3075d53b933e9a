#include "base/error.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/lineup.h"
#include "cli/warnings.h"

namespace modelwhy {
namespace {

class CheckCommand : public TableCommand {
 public:
  CheckCommand() : TableCommand("check") {}

  Help help() const override {
    return {"check", "Hold a model to a budget, and exit with status 1 if it is over",
            "modelwhy check model.pte --budget budget.toml"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kModelsOrFolder),
            evidence_flags(model_),
            {{"--budget", "FILE", "The budget, in TOML", store(options_.budget_path), true},
             {"--init", "", "Write a first budget that this model meets", set(options_.init)},
             {"--force", "", "With --init, replace the file if it exists", set(options_.force)},
             {.name = "--accept",
              .value = "ID",
              .help = "Add this finding to those that the budget accepts",
              .take = store(acceptance_.id),
              .excludes = "--init",
              .suggestions = rule_ids},
             {"--reason", "TEXT", "Why it is accepted", store(acceptance_.reason)},
             {"--no-run", "", "Estimate the slowdown against the baseline; do not time it",
              set(model_.may_run, false)}},
            workload_flag(model_),
            table_flag(),
            output_.flags(),
            reports_.flag(),
            run_flags(model_),
            coreml_flags(model_)};
  }

  std::string run() override {
    const bool has_reason = acceptance_.reason.find_first_not_of(" \t\n") != std::string::npos;
    if (acceptance_.id.empty() == has_reason) fail("--accept and --reason go together; give both");
    if (options_.force && !options_.init) fail("--force goes with --init");
    if (has_reason) options_.acceptance = acceptance_;
    if (wants_table()) return run_table(options_);
    Inputs inputs = files_of(model_);
    inputs.push_back(options_.budget_path);
    const auto words = [&](const BudgetCheck& check) { return describe(check, model_); };
    const BudgetCheck result = reports_.of(
        inputs, [&] { return check_budget(model_, options_); }, words);
    warn_of(result.explanation);
    status_ = result.passed ? kSuccess : result.undecided ? kCannotTell : kCheckFailed;
    return output_.of([&] { return check_json(result); }, [&] { return words(result); });
  }

 private:
  CheckOptions options_;
  budget::Acceptance acceptance_;
};

}  // namespace

std::unique_ptr<Command> check_command() { return std::make_unique<CheckCommand>(); }

}  // namespace modelwhy
