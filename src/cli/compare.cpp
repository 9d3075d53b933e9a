#include "cli/commands.h"
#include "cli/flags.h"
#include "report/json.h"
#include "report/text.h"

namespace modelwhy {
namespace {

class CompareCommand : public Command {
  Help help() const override {
    return {"compare", "Say what differs between two models",
            "modelwhy compare float.pte int8.pte"};
  }

  std::vector<Flags> flags() override {
    return {model_flags(model_, "A: any model, or a Core ML plan or report"),
            {{"OTHER", "", "B: another", store(other_path_), true}},
            json_flag(json_),
            no_run_flag(model_),
            run_flags(model_),
            coreml_flags(model_)};
  }

  std::string run(Page& page) override {
    ModelOptions other = model_;
    other.path = other_path_;
    const Comparison result = compare(model_, other);
    if (json_) return comparison_json(result);
    write_comparison(page, result);
    return page.text();
  }

  ModelOptions model_;
  std::string other_path_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace modelwhy
