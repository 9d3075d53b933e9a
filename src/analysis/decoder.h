#pragma once

#include <optional>
#include <set>

#include "ir/dataflow.h"

// Language models that keep the keys and values of earlier tokens in a cache.
namespace modelwhy::analysis {

// Rows that go into a state at a position that a call decides.
struct CacheWrite {
  OpId op = kNoOp;
  ValueId cache = kNoValue;  // as the op reads it
  size_t axis = 0;
  ValueId position = kNoValue;  // indices, or the first as a number
};

std::vector<CacheWrite> cache_writes(const Graph& graph, const Dataflow& flow);

// The inputs, by their place, whose elements `value` is computed from.
std::set<size_t> inputs_behind(const Graph& graph, const Dataflow& flow, ValueId value);

struct Decoder {
  size_t tokens = 0;  // places among the inputs
  size_t position = 0;
  int64_t context = 0;      // how many tokens the cache holds
  int64_t most_tokens = 1;  // in one call
};

std::optional<Decoder> decoder_of(const Graph& graph);

// Gives a call's tokens the positions from `first` on.
void set_positions(const Decoder& decoder, int64_t first, std::vector<Value>& inputs);

}  // namespace modelwhy::analysis
