#pragma once

#include <map>
#include <optional>
#include <set>

#include "analysis/strips.h"
#include "ir/dataflow.h"

// A run of ops of a .pte that can be given windows of its operands. All have one size, so one
// delegate, with one copy of the weights, serves them all.
namespace modelwhy::fit {

// Whether the bands of a result can be written straight into it, each as a few contiguous parts.
bool is_joined_in_place(const Graph& graph, const Dataflow& flow, ValueId result, size_t axis);

using analysis::Reach;
using analysis::Strip;

class Band {
 public:
  // An empty run. Its first op will be cut along `axis` of its result.
  Band(const Graph& graph, const Dataflow& flow, OpId first, size_t axis)
      : graph_(graph), flow_(flow), first_(first), end_(first), axis_(axis) {}

  // Takes in the next op. After a failure, the band is of no more use.
  bool extend();

  OpId end() const { return end_; }
  const Reach& reach() const { return reach_; }
  // An op that reads no window runs once, before the first.
  bool is_cut(OpId op) const { return cut_slots_.contains(op); }
  bool reads_window(OpId op, size_t slot) const { return cut_slots_.at(op).at(slot).has_value(); }
  const std::map<ValueId, Strip>& operands() const { return operands_; }  // that are cut
  const std::map<ValueId, Strip>& made() const { return made_; }
  // Those of `made` that are needed after the run, and must be joined.
  const std::set<ValueId>& results() const { return results_; }
  bool can_end() const;

 private:
  bool may_be_cut(const Op& op) const;
  std::optional<Strip> strip_of(const Op& op, size_t axis, const analysis::Slide& slide) const;
  bool take(const Op& op, size_t axis);

  const Graph& graph_;
  const Dataflow& flow_;
  OpId first_;
  OpId end_;
  size_t axis_;
  Reach reach_;
  std::map<OpId, std::vector<std::optional<size_t>>> cut_slots_;
  std::map<ValueId, Strip> operands_;
  std::map<ValueId, Strip> made_;
  std::set<ValueId> results_;
};

}  // namespace modelwhy::fit
