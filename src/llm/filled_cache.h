#pragma once

#include "llm/builder.h"
#include "llm/cached_attention.h"

// Causal attention that reads only the slots of its cache up to the call's last position.
namespace modelwhy::llm {

// In a shorter cache, the slots that are not yet filled cost too little to matter.
constexpr int64_t kLeastSlots = 128;

class Attender {
 public:
  // `last` is the call's largest position, as a number.
  Attender(Builder& builder, int64_t slots, ValueId last);

  // Of queries [heads, rows, channels]. `positions` is a column of floats, with one for each row or
  // one for all.
  ValueId attend(const CachedAttention& attention, ValueId queries, ValueId positions);
  // In place of the op that `raise` made for a method of one token.
  void attend_for_one(const CachedAttention& attention, ValueId queries, ValueId position,
                      ValueId result);

 private:
  ValueId mask_for(ValueId positions);
  ValueId filled_part(const HeadedCache& cache);

  Builder& b_;
  int64_t slots_;
  ValueId filled_;                    // how many slots are read
  std::map<ValueId, ValueId> masks_;  // by positions
};

// An index_put into a cache, by the kernel that copies whole rows, if that may be called and takes
// it. The other works out the place of each element.
Op in_place_if_allowed(Op write, const Builder& builder);

// For a method whose attentions were raised.
void read_filled_slots(Graph& graph, const std::map<ValueId, CachedAttention>& attentions,
                       const passes::Options& options);

}  // namespace modelwhy::llm
