#pragma once

#include <optional>
#include <set>

#include "ir/dataflow.h"

// Language models: those that keep the keys and values of earlier tokens in a cache, and recurrent
// ones.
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

// Whether a value is the one element of that input, in any shape or as a number.
bool is_the_input(const Graph& graph, const Dataflow& flow, ValueId value, size_t input);

struct Decoder {
  size_t tokens = 0;  // places among the inputs
  size_t position = 0;
  int64_t context = 0;      // how many tokens the cache holds
  int64_t most_tokens = 1;  // in one call
};

std::optional<Decoder> decoder_of(const Graph& graph);

// Gives a call's tokens the positions from `first` on.
void set_positions(const Decoder& decoder, int64_t first, std::vector<Value>& inputs);

// A language model whose caller hands each call the states that the last one returned.
struct Recurrence {
  size_t tokens = 0;
  int64_t count = 1;                              // of tokens in each call
  std::vector<std::pair<size_t, size_t>> states;  // the places of an input and of its output
};

// A file does not say which output goes back in. States are paired by their types, in order.
std::optional<Recurrence> recurrence_of(const Graph& graph);
// The name of the method that does a recurrence's steps for a chunk of tokens.
std::string chunk_method_of(const std::string& step);

}  // namespace modelwhy::analysis
