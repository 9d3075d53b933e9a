#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "device/taps.h"
#include "rewrite/plan.h"

namespace modelwhy::passes {

// What is left out of a method's repair.
struct Skip {
  std::set<std::string, std::less<>> passes;                    // their names, or "all"
  std::map<std::string, std::set<int32_t>, std::less<>> sites;  // by pass, as Op::origin has them

  bool has(std::string_view pass) const { return passes.contains(pass) || passes.contains("all"); }
  bool operator==(const Skip&) const = default;
};

struct Options {
  Skip skip;
  Plan plan;
  bool embed_data = false;
  bool allow_padding = false;  // padded positions of an output may become zeros
  bool allow_methods = false;  // a method may take more than it did, and there may be new ones
  bool allow_kernels = false;  // beyond the linked ones, which are those of the old file
  std::set<std::string> linked_kernels;
  bool allow_xnnpack = true;  // false for a file whose app may lack it
  // How large a method's constants may become. By default, they grow as a file may by default.
  std::optional<int64_t> most_constant_bytes;
  int runtime_minor = 0;       // the result must run on ExecuTorch 1.x with this x
  bool keep_rounding = false;  // leave out the rewrites that change last bits for a small gain
  bool narrows_later = false;  // layers may yet become int8 or fp16
  // Gives the results of a graph that has no inputs.
  std::function<Values(Graph)> evaluate = [](Graph graph) {
    return results_of(std::move(graph), {});
  };
};

}  // namespace modelwhy::passes
