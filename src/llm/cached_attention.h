#pragma once

#include <map>

#include "analysis/decoder.h"
#include "device/runner.h"

// Self-attention over a cache, as a simplified method spells it: queries times all keys, a mask
// from the position, a softmax, and that times all values.
namespace modelwhy::llm {

// A cache after this call's write, as [heads, slots, channels] once it is transposed by `order`.
struct HeadedCache {
  ValueId value = kNoValue;
  Ints shape;  // its three axes as they lie
  Ints order;
  ValueId positions = kNoValue;  // that the call writes at
  double factor = 1;
};

struct CachedAttention {
  ValueId queries = kNoValue;  // as [heads, rows, channels]
  HeadedCache keys;
  HeadedCache values;
  int64_t heads = 0;
  int64_t slots = 0;
  std::vector<Op> steps;  // on the scores, before the mask; each reads the last, and scalars
  ValueId mask = kNoValue;
  std::vector<OpId> guards;  // that multiply by 0 where a row is wholly masked, and else by 1
  OpId last = kNoOp;         // the product with the values
};

std::vector<CachedAttention> find_cached_attentions(const Graph& graph,
                                                    const analysis::Decoder& decoder);

// Whether each mask shows a token just the slots up to its own, and each guard is 1. It runs the
// ops that make them, for every position of a cache of up to 4,096, and else for as many.
bool are_causal(const Graph& graph, const analysis::Decoder& decoder,
                const std::vector<CachedAttention>& attentions, const RunOptions& run);

// Puts an op in place of each that reads its queries and caches and gives its result, by which they
// are returned. The masks go.
std::map<ValueId, CachedAttention> raise(Graph& graph, std::vector<CachedAttention> attentions);

}  // namespace modelwhy::llm
