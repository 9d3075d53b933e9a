#pragma once

#include <optional>

#include "rewrite/rewriter.h"

namespace modelwhy::passes {

// What a slice node takes along one axis.
struct Cut {
  size_t axis = 0;
  int64_t start = 0;
  int64_t size = 0;

  bool operator==(const Cut&) const = default;
};

// Of a slice along just one axis, which is fixed.
std::optional<Cut> cut_of(const Rewriter& r, const Op& op);
inline std::optional<Cut> cut_of(const Rewriter& r, const Op* op) {
  return op != nullptr ? cut_of(r, *op) : std::nullopt;
}

}  // namespace modelwhy::passes
