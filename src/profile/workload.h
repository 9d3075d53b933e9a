#pragma once

#include <map>
#include <string>

namespace modelwhy {

// How often each method of a file is called, such as an encoder once and a decoder 20 times.
struct Workload {
  enum class Source { Assumed, Given, Recorded };

  Source source = Source::Assumed;      // one call of each method
  std::map<std::string, size_t> calls;  // otherwise; a method that is not here is not called

  bool is_known() const { return source != Source::Assumed; }
  size_t calls_of(const std::string& method) const {
    if (!is_known()) return 1;
    return calls.contains(method) ? calls.at(method) : 0;
  }
};

constexpr std::string_view name_of(Workload::Source source) {
  return source == Workload::Source::Given      ? "given"
         : source == Workload::Source::Recorded ? "recorded"
                                                : "assumed";
}

}  // namespace modelwhy
