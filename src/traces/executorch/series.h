#pragma once

#include "profile/recording.h"

// What the readers of an ETDump and of the Inspector's table share.
namespace modelwhy::executorch {

constexpr std::string_view kLoadEvent = "Program::load_method";
constexpr std::string_view kInitEvent = "Method::init";  // inside a load
constexpr std::string_view kCallEvent = "Method::execute";

// Any other is a delegate's.
inline bool is_runtime_event(std::string_view name) {
  return name.ends_with("_CALL") || name.starts_with("Method::") || name.starts_with("Program::") ||
         name.starts_with("native_call_");
}

// One event over several calls.
struct Series {
  std::string name;
  bool is_delegated = false;
  int32_t instruction = -1;
  std::string metadata;
  std::vector<double> ms;         // in each call, or only the median
  std::optional<Spread> spread;   // with only the median
  std::optional<double> mean_ms;  // likewise; unlike medians, means add up

  void scale(double factor);
  // Leaves what was not spent in `part`.
  void take_out(const Series& part);
};

// Adds a route to `recording`, after its load. `events` are in the order in which they ended, so
// children come before their parent, and each has as many times.
void add_route(std::vector<Series> events, Recording& recording);

}  // namespace modelwhy::executorch
