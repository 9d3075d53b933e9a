// A running sum is a matmul with a triangle of ones.

#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/read/axes.h"
#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {

bool is_short_running_sum(const Node& node) {
  constexpr double kLongest = 1024;  // whose triangle takes 2 MB
  return node.type() == "cumsum" && node.output().dtype == DType::F16 &&
         size_of(node.tensor("x"), node.integer("axis", 0)) <= kLongest;
}

void multiply_by_triangle(Editor& editor, const Node& node) {
  if (node.type() != "cumsum" || node.output().dtype != DType::F16) return;
  build::require_fixed(node);
  require(is_short_running_sum(node), "it sums over more than 1,024 elements");
  require(build::stays_finite(editor, node.op().input("x"), build::Inputs::MayBeMasks),
          "it may sum infinities, which a matmul would turn into NaNs");
  const Ints& shape = node.shape();
  const int64_t axis = axis_in(shape.size(), node.integer("axis", 0));
  const int64_t length = shape[axis];
  Sink ones(DType::F16);
  for (int64_t i = 0; i < length * length; ++i) {
    const int64_t ahead = (i / length - i % length) * (node.flag("reverse") ? -1 : 1);
    ones.push(ahead >= (node.flag("exclusive") ? 1 : 0) ? 1 : 0);
  }
  const ValueId triangle = editor.constant(constant_of(DType::F16, {length, length}, ones.take()));
  const int64_t before = element_count(part_of(shape, 0, axis));
  const int64_t after = element_count(shape) / before / length;
  const ValueId x = node.op().input("x");
  const ValueId sums =
      after == 1 ? build::matmul(editor, build::reshape(editor, x, {before, length}), triangle,
                                 false, true)
                 : build::matmul(editor, triangle,
                                 build::reshape(editor, x, {before, length, after}), false, false);
  editor.replace_with(build::reshape(editor, sums, shape));
}

}  // namespace modelwhy::coreml
