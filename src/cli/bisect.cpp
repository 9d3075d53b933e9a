#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/report_files.h"

namespace modelwhy {
namespace {

class BisectCommand : public Command {
 public:
  Help help() const override {
    return {"bisect", "Find the fewest ops that hang or fail, and write them as a small model",
            "modelwhy bisect model.mlpackage -o model.small.mlpackage"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, "A Core ML package or a .pte"),
            output_.flags(),
            reports_.flag(),
            {{"-o,--output", "OUT", "The small model to write", store(path_), true}},
            run_flags(model_),
            {coreml_flags(model_)[0]}};
  }

  std::string run() override {
    Inputs taken = files_of(model_);
    taken.push_back(path_);
    return output_.of(reports_.of(taken, [&] { return bisect(model_, path_); }), bisection_json);
  }

 private:
  ModelOptions model_;
  std::string path_;
  Output output_{&model_.run};
  ReportFiles reports_{"bisect", &model_.run};
};

}  // namespace

std::unique_ptr<Command> bisect_command() { return std::make_unique<BisectCommand>(); }

}  // namespace modelwhy
