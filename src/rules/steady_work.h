#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rules/finding.h"

namespace modelwhy {

// Work that depends only on weights and on inputs which seem to stay the same from call to call,
// as an encoder's output does while a decoder steps through its tokens.
struct SteadyWork {
  std::vector<ValueId> inputs;
  std::vector<OpId> ops;
  size_t cross_attentions = 0;   // the layers whose keys and values it makes
  bool holds_attention = false;  // of its own, as a whole encoder does
  std::string maker;             // another method with an output of such an input's type, if any

  // Likely for a step of a decoder or of a diffusion model. What is only Suspected may well be
  // called once for each input, and deserves no alarm.
  Certainty certainty = Certainty::Suspected;
  std::string evidence;  // sentences
};

// A heuristic, for a graph in either format. `methods` are those of its file, where they are known.
std::optional<SteadyWork> match_steady_work(const Graph& graph, const Dataflow& flow,
                                            std::span<const Graph> methods = {});

}  // namespace modelwhy
