#include "rewrite/facts/numerics.h"

namespace modelwhy::passes {

const std::vector<Contents>& Numerics::all_contents() const {
  if (contents_.empty()) contents_ = find_contents(graph_, flow_);
  return contents_;
}

const Contents& Numerics::contents(ValueId value) const { return all_contents().at(value); }

const Uses& Numerics::uses(ValueId value) const {
  if (uses_.empty()) uses_ = find_uses(graph_, flow_, all_contents());
  return uses_.at(value);
}

bool Numerics::needs_every_bit(ValueId value) const {
  const Uses& use = uses(value);
  return use.decides || use.cancels || (use.is_shown && contents(value).whole);
}

bool Numerics::may_be_approximate(ValueId value) const {
  return !uses(value).decides || !contents(value).whole;
}

bool Numerics::may_flush(const Op& op) const {
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    if (contents(op.inputs[slot]).may_be_tiny() && magnifies(graph_, flow_, contents_, op, slot))
      return false;
  }
  return !contents(op.result()).may_be_tiny() || !uses(op.result()).is_magnified;
}

bool Numerics::may_pad_with_zeros(const Op& op) const {
  const ValueId result = op.result();
  return !contents(result).nan || !uses(result).may_be_masked;
}

}  // namespace modelwhy::passes
