#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/dataflow.h"

namespace modelwhy {

// High and Medium mean "act on this".
enum class Severity { High, Medium, Low, Note };

constexpr std::string_view name_of(Severity severity) {
  constexpr std::string_view kNames[] = {"high", "medium", "low", "note"};
  return kNames[static_cast<int>(severity)];
}

struct Finding {
  std::string id;
  Severity severity = Severity::Note;
  std::string subject;  // completes "Most of each call goes to ..."
  std::string message;
  std::string advice;
  std::vector<OpId> ops;  // costliest first
  std::optional<double> time_ms;
  std::optional<double> share;
  bool fixable = false;
};

}  // namespace modelwhy
