#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "cost/coreml/chip.h"
#include "formats/coreml/write/package.h"
#include "passes/coreml/region_verifier.h"
#include "passes/pipeline.h"

// The registry of passes over a Core ML package.
namespace modelwhy::coreml {

struct RepairOptions {
  passes::Skip skip;
  Chip chip;
  DeviceSet units = kAllDevices;
  bool allow_fp16 = false;
  std::set<std::string> choices;    // the passes that run only when asked for
  std::optional<double> tolerance;  // for fp16
  // Runs last, and returns how many weights it compressed.
  std::function<size_t(Function&)> compress;

  struct Inputs {
    std::map<std::string, Ints> shapes;  // to freeze them at
    std::vector<Value> examples;         // to check fp16 with, named as the inputs are
  };
  std::map<std::string, Inputs> inputs;  // by function

  Inputs inputs_of(const std::string& function) const {
    return inputs.contains(function) ? inputs.at(function) : Inputs();
  }
};

using FunctionPass = size_t (*)(Function&, RegionVerifier&, const RepairOptions&);
using PackagePass = size_t (Package::*)();

enum class Policy : uint8_t {
  Always,
  IfAneIsUsed,  // it removes what is reported to fail a load
  IfItPays,     // by the placement model
  IfAsked,      // its gain varies by chip, or nobody has measured it
};

struct Pass {
  passes::PassInfo info;
  std::variant<FunctionPass, PackagePass> body;
  bool repeats = true;  // one repair can lay another bare, so most run until none finds anything
  Policy policy = Policy::Always;
};

// Both in the order that they run.
std::span<const Pass> schedule();
std::vector<passes::PassInfo> all_passes();
const Pass& pass_named(std::string_view name);
bool is_skipped(const Pass& pass, const RepairOptions& options);
// Those that run only when asked for.
std::vector<std::string> choice_passes();
// For a pass whose gain nobody has measured, the finding that it aims at and may not cure. Else "".
std::string_view finding_kept_by(std::string_view name);

}  // namespace modelwhy::coreml
