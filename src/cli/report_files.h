#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "report/describe/describe.h"

namespace modelwhy {

// The files that a command works on, which no report may replace.
struct Inputs : std::vector<std::string> {
  Inputs(std::vector<std::string> paths, const ModelOptions* options = nullptr)
      : std::vector<std::string>(std::move(paths)), options(options) {}

  const ModelOptions* options;  // how the model among them is read, if that is known
};

// The files that --report asks for. A command lists flag() among its flags, and wraps its work:
//
//   const Profile result = reports_.of(files_of(model_), [&] { return profile(model_); });
class ReportFiles {
 public:
  // `run` is as for Output.
  explicit ReportFiles(std::string command, const RunOptions* run = nullptr)
      : command_(std::move(command)), run_(run) {}

  Flags flag();
  // How a flame graph groups ops: "device", "module", or else by module where the source names it.
  void group_by(const std::string& by) { by_ = by; }
  // For a table of models, which has no flame graph.
  void only_tables() { is_table_ = true; }

  // For a result that has no ops.
  void only_pages() { command_ = "device"; }

  // Fails before `work` if a report cannot be written, or is one of `inputs`.
  template <typename Work, typename Word>
  auto of(const Inputs& inputs, Work work, Word word) const {
    check(inputs);
    auto result = work();
    write([&] { return word(result); }, inputs);
    return result;
  }
  template <typename Work>
  auto of(const Inputs& inputs, Work work) const {
    return of(inputs, work, [](const auto& result) { return describe(result); });
  }

 private:
  void check(const Inputs& inputs) const;
  void write(const std::function<Description()>& word, const Inputs& inputs) const;

  std::string command_;
  const RunOptions* run_;
  std::string by_;
  bool is_table_ = false;
  std::vector<std::string> paths_;
};

// The model and its evidence, as they were given.
std::vector<std::string> positionals_of(const ModelOptions& model);
// Those, and every other file that is read.
Inputs files_of(const ModelOptions& model);

}  // namespace modelwhy
