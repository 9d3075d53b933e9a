#include <set>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/lineup.h"
#include "traces/stacks/reader.h"

namespace modelwhy {
namespace {

class CompareCommand : public TableCommand {
 public:
  CompareCommand() : TableCommand("compare") {}

  Help help() const override {
    return {"compare", "Say what differs between two models or recordings",
            "modelwhy compare float.pte int8.pte"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, "A: any model, recording or saved profile, or sampled stacks"),
            {{.name = "OTHER",
              .help = "B: another. More, or a folder, give one table",
              .take = append(model_.more_paths),
              .repeated = true}},
            table_flag(),
            output_.flags(),
            reports_.flag(),
            no_run_flag(model_),
            metric_flag(model_),
            workload_flag(model_),
            tick_rate_flag(model_),
            run_flags(model_),
            coreml_flags(model_)};
  }

  std::string run() override {
    if (is_table_ || model_.more_paths.size() > 1 || names_a_folder(positionals_of(model_)))
      return run_table();
    if (model_.more_paths.empty())
      fail("OTHER is required, as in `{}`; see --help", help().example);
    other_path_ = model_.more_paths[0];
    model_.more_paths.clear();
    if (is_stacks(model_.path) || is_stacks(other_path_)) return run_on_stacks();
    ModelOptions other = model_;
    other.path = other_path_;
    const FileComparison result =
        reports_.of(both_files(), [&] { return compare_with_outputs(model_, other); });
    std::set<std::string> said;
    for (const Comparison& method : result.methods) {
      for (const Explanation* side : {&method.before, &method.after}) {
        for (const std::string& warning : side->overview.warnings) {
          if (said.insert(warning).second) warn(warning);
        }
      }
    }
    return output_.of(result, comparison_json);
  }

 private:
  std::string run_on_stacks() const {
    const StackComparison result =
        reports_.of(both_files(), [&] { return compare_stacks(model_.path, other_path_); });
    for (const std::string& warning : result.before.stacks.warnings) warn(warning);
    for (const std::string& warning : result.after.stacks.warnings) warn(warning);
    return output_.of(result, stack_comparison_json);
  }

  Inputs both_files() const {
    Inputs paths = files_of(model_);
    paths.push_back(other_path_);
    return paths;
  }

  std::string other_path_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace modelwhy
