#include "base/error.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/output.h"

namespace modelwhy {
namespace {

class KernelsCommand : public Command {
 public:
  Help help() const override {
    return {"kernels", "List the kernels and backends that a selective build must link",
            "modelwhy kernels encoder.pte decoder.pte"};
  }

  std::vector<Flags> flags() override {
    return {{{.name = "MODEL",
              .help = "ExecuTorch .pte files that one runtime must load",
              .take = append(paths_),
              .required = true,
              .repeated = true}},
            output_.flags(),
            {{.name = "--yaml",
              .help = "Print the operators as a file for EXECUTORCH_SELECT_OPS_YAML",
              .take = set(yaml_)}}};
  }

  std::string run() override {
    if (output_.is_json() && yaml_) fail("--json excludes --yaml; see --help");
    const KernelNeeds needs = kernel_needs(paths_);
    if (yaml_) return kernels_yaml(needs);
    return output_.of(needs, kernels_json);
  }

 private:
  std::vector<std::string> paths_;
  Output output_;
  bool yaml_ = false;
};

}  // namespace

std::unique_ptr<Command> kernels_command() { return std::make_unique<KernelsCommand>(); }

}  // namespace modelwhy
