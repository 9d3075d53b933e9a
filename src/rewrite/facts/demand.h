#pragma once

#include <map>
#include <optional>
#include <set>

#include "ir/dataflow.h"
#include "rewrite/facts/varying_axes.h"

// Which part of each tensor is needed, and so which part of its result each op must make.
namespace modelwhy::passes {

// Positions along an axis.
struct Range {
  int64_t start = 0;  // -1 is the last position of an axis that varies
  int64_t size = 0;
  bool is_unpadded = false;  // only up to the real length, which a call works out from its mask

  bool operator==(const Range&) const = default;
};

using Box = std::vector<Range>;  // by axis

Box whole_of(const Value& tensor);
Ints shape_of(const Box& box);

// What lies past the real length and changes no result.
struct Hidden {
  std::set<OpId> softmaxes;  // whose masks make them zero there, along the last axis
  // By op, the operands and their axes that it multiplies by zero there.
  std::map<OpId, std::map<size_t, size_t>> operands;
  std::map<ValueId, size_t> outputs;  // of the method, which may become zeros along an axis
};

class Demand {
 public:
  // The part that an op makes, and by operand, the parts that it reads for that.
  struct Work {
    Box made;
    std::vector<Box> read;
  };

  // Of the whole method. Only products and what follows them are narrowed, since a cut costs a
  // copy.
  static Demand of_method(const Graph& graph, const Dataflow& flow, const Hidden& hidden = {});
  // Of a part of the last result of `region`, whose ops are in order.
  static Demand of_region(const Graph& graph, const Dataflow& flow, const VaryingAxes& varying,
                          const std::vector<const Op*>& region, const Box& part);

  // Null for an op that makes all of its result.
  const Work* narrowed(OpId op) const;
  // For such an op that reads only a part of a narrowed one's result. Else null.
  const Work* reading_narrowed(OpId op) const;
  const std::map<OpId, Work>& all_narrowed() const { return narrowed_; }
  // What slices of unpadded tensors reach.
  int64_t least_length() const { return least_length_; }

 private:
  friend class DemandFinder;

  std::map<OpId, Work> narrowed_;
  std::map<OpId, Work> readers_;
  int64_t least_length_ = 1;
};

// A kernel that takes the first or last position of an axis that varies.
struct EndSlice {
  size_t axis = 0;
  int64_t position = 0;
};
std::optional<EndSlice> end_slice_of(const Graph& graph, const Op& op);

}  // namespace modelwhy::passes
