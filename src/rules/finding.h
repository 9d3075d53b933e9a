#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/dataflow.h"

namespace modelwhy {

// High and Medium mean "act on this".
enum class Severity { High, Medium, Low, Note };

constexpr std::string_view name_of(Severity severity) {
  constexpr std::string_view kNames[] = {"high", "medium", "low", "note"};
  return kNames[static_cast<int>(severity)];
}

// The shares of a call from which a finding is Medium and High. Curing a tenth of a call gives
// 1.1x, which is about the least that a user can measure.
constexpr double kMediumShare = 0.10;
constexpr double kHighShare = 0.25;

// How sure a rule is that what it sees has the effect that it names.
enum class Certainty : uint8_t { Certain, Likely, Suspected };

constexpr std::string_view name_of(Certainty certainty) {
  return certainty == Certainty::Certain  ? "certain"
         : certainty == Certainty::Likely ? "likely"
                                          : "suspected";
}

struct Finding {
  std::string id;
  Severity severity = Severity::Note;
  std::string subject;  // completes "Most of each call goes to ..."; for Core ML, a sentence
  std::string message;
  std::string advice;
  std::vector<OpId> ops;  // costliest first
  std::optional<double> time_ms;
  std::optional<double> share;
  bool fixable = false;   // by `fix` with no flag
  std::string fix_flags;  // with which `fix` has a further repair
  bool holds_for_any_model = false;

  // For what is judged from reports, and not from times.
  std::optional<Certainty> certainty;
  std::string evidence;
  std::string code;  // lines to paste, which follow the advice
};

}  // namespace modelwhy
