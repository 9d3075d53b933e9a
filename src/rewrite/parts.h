#pragma once

#include "rewrite/facts/demand.h"
#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// Builds parts of tensors: from their ops where a Demand has narrowed those, and else by cutting.
class PartBuilder {
 public:
  explicit PartBuilder(const Demand& demand) : demand_(demand) {}

  ValueId part(Rewriter& r, ValueId value, const Box& box);
  // The same in the tensor's whole shape, with zeros past the real length.
  ValueId padded_part(Rewriter& r, ValueId value, const Box& box);
  // The result of an op, from the parts that it reads.
  ValueId result_of(Rewriter& r, const Op& op, const Demand::Work& work);

  // Replaces the current op. What was built for it then serves later ops too, so call `begin` for
  // each.
  void begin() { drafts_.clear(); }
  void replace(Rewriter& r, const Op& op, ValueId value);

  ValueId length = kNoValue;       // the real one, for unpadded ranges
  const Op* last_taker = nullptr;  // a kernel of the file that takes the last position of an axis

 private:
  using Key = std::pair<ValueId, std::vector<std::tuple<int64_t, int64_t, bool>>>;

  static Key key_of(ValueId value, const Box& box);
  ValueId known(const Key& key) const;
  void build_narrowed_ops(Rewriter& r, ValueId value);
  ValueId cut(Rewriter& r, ValueId old, ValueId x, Box has, const Box& wanted) const;
  ValueId reshaped(Rewriter& r, ValueId x, const Value& type, VaryingAxes::Mask varying) const;

  const Demand& demand_;
  std::map<Key, ValueId> built_;
  std::map<Key, ValueId> drafts_;  // of the current op, which may yet decline
};

}  // namespace modelwhy::passes
