#include <algorithm>

#include "base/limits.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

// Whether `wide` has every value of `narrow`.
bool holds(DType wide, DType narrow) {
  using enum DType;
  static const std::map<DType, std::vector<DType>> wider = {
      {Bool, {I8, U8, I16, U16, I32, F16, F32}},
      {I8, {I16, I32, F16, F32}},
      {U8, {I16, U16, I32, F16, F32}},
      {I16, {I32, F32}},
      {U16, {I32, F32}},
      {F16, {F32}}};
  return wide == narrow ||
         (wider.contains(narrow) && std::ranges::count(wider.at(narrow), wide) > 0);
}

}  // namespace

// A chain of casts gives back a value if each type on the way holds that value's type.
void cancel_casts(Editor& editor, const Node& node) {
  const DType type = node.output().dtype;
  int length = 0;
  for (std::optional<Node> cast = node;
       cast && cast->type() == "cast" && ++length <= kDeepestNesting;
       cast = editor.source(cast->op().input("x"))) {
    const DType from = cast->tensor("x").dtype;
    if (from == type) return editor.replace_with(cast->op().input("x"), 1);
    if (!holds(from, type)) return;
  }
}

}  // namespace modelwhy::coreml
