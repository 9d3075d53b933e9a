#pragma once

#include <string>
#include <variant>
#include <vector>

#include "cli/command.h"

namespace modelwhy {

struct Comparison;
struct Explanation;
struct ModelOptions;
struct OpListing;
struct Profile;
struct Repair;
struct StackComparison;
struct StackProfile;

using Reported = std::variant<const Explanation*, const OpListing*, const Profile*, const Repair*,
                              const Comparison*, const StackProfile*, const StackComparison*>;

// The files that --report asks for. A command lists flag() among its flags, and wraps its work:
//
//   const Profile result = reports_.of(files_of(model_), [&] { return profile(model_); });
class ReportFiles {
 public:
  explicit ReportFiles(std::string command) : command_(std::move(command)) {}

  Flags flag();
  // How a flame graph groups ops: "device", "module", or else by module where ops have one.
  void group_by(const std::string& by) { by_ = by; }

  // Fails before `work` if a report cannot be written, or is one of `other_files`.
  template <typename Work>
  auto of(const std::vector<std::string>& other_files, Work work) const {
    check(other_files);
    auto result = work();
    write(&result);
    return result;
  }

 private:
  void check(const std::vector<std::string>& other_files) const;
  void write(const Reported& result) const;

  std::string command_;
  std::string by_;
  std::vector<std::string> paths_;
};

// The model and its evidence, as they were given.
std::vector<std::string> positionals_of(const ModelOptions& model);
// Those, and every other file that is read.
std::vector<std::string> files_of(const ModelOptions& model);

}  // namespace modelwhy
