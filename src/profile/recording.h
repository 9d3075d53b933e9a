#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

// What ExecuTorch's tracer recorded, on any device. It names no model and no method.
namespace modelwhy {

// One instruction as it ran. Times are those of the later calls.
struct Step {
  enum class Sort : uint8_t { Kernel, Delegate, Jump, Move, Free };

  struct Inner {
    std::string name;      // "Fully Connected (NC, F32) GEMM #1"
    std::string metadata;  // in the delegate's own format
    Spread ms;
  };

  Sort sort = Sort::Kernel;
  int32_t instruction = -1;  // the Inspector's table gives none
  std::string kernel;        // "add.out"; prim ops and most custom ops are not named
  Spread ms;
  std::vector<Inner> inner;  // what a delegate ran within that time
  double own_ms = 0;         // the part that is in none of those
};

// The calls that ran the same steps: those of one method, or of one way through its branches.
struct Route {
  std::vector<Step> steps;  // as they ran: a loop repeats some
  bool is_whole = true;     // false: the last steps are missing
  size_t calls = 0;
  double total_ms = 0;
  std::optional<double> first_call_ms;
  Spread call_ms;         // of the later calls, or of the only one
  double between_ms = 0;  // the part of such a call that is in no kernel and no delegate's event
  std::optional<double> load_ms;  // if each load in the recording is plainly for one route

  // Set once the route has been matched.
  std::string method;
  std::vector<std::string> also_fits;

  // Old tables of the Inspector do not count their calls.
  double time_ms() const { return std::max(total_ms, call_ms.median); }
};

struct Recording {
  std::string path;
  std::string format;  // "ETDump"
  uint64_t file_bytes = 0;
  std::vector<Route> routes;      // in the order of their first calls
  std::optional<double> load_ms;  // of all methods; reading the file itself is not traced
  size_t loads = 0;
  std::optional<double> idle_ms;  // from the end of each call to the start of the next
  size_t lost_calls = 0;
  std::vector<std::string> warnings;  // what could not be read
  std::vector<std::string> remarks;
};

}  // namespace modelwhy
