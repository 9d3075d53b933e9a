#pragma once

#include "device/generation.h"
#include "llm/decoders.h"
#include "report/description.h"

// What a report says of a language model.
namespace modelwhy {

// Of one model, or of two that were timed in turns.
void add_generation(Blocks& blocks, const std::vector<Generation>& sides);
// How to call the methods that now read a prompt.
void add_prefills(Blocks& blocks, const std::vector<llm::Prefill>& prefills);

}  // namespace modelwhy
