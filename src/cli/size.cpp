#include <set>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/report_files.h"
#include "tasks/data_files.h"

namespace modelwhy {
namespace {

class SizeCommand : public Command {
 public:
  Help help() const override {
    return {"size", "Say where the file's bytes and the memory go", "modelwhy size model.pte"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, kAnyModel),
            output_.flags(),
            reports_.flag(),
            {{"--no-run", "", "Do not run the model to measure its memory",
              set(model_.may_run, false)}},
            run_flags(model_)};
  }

  std::string run() override {
    map_data_files(model_.data_paths);  // for its messages
    const SizeAccount result =
        reports_.of(files_of(model_), [&] { return account_for_size(model_); });
    std::set<std::string> causes;
    for (const MethodMemory& method : result.methods) {
      if (!method.not_run.empty() && causes.insert(method.not_run).second) warn(method.not_run);
    }
    return output_.of(result, size_json);
  }

 private:
  ModelOptions model_;
  Output output_{&model_.run};
  ReportFiles reports_{"size", &model_.run};
};

}  // namespace

std::unique_ptr<Command> size_command() { return std::make_unique<SizeCommand>(); }

}  // namespace modelwhy
