#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/node.h"

// What the files of the evaluator share. Ops are as coremltools 9.0 defines them.
namespace modelwhy::coreml {

// Gives the data of an op's first output, whose type and shape are already set.
using Kernel = Bytes (*)(const Node&);
using Kernels = std::map<std::string, Kernel, std::less<>>;

// Gives the data of each output.
using PartsKernel = std::vector<Bytes> (*)(const Node&);
using PartsKernels = std::map<std::string, PartsKernel, std::less<>>;

Kernels elementwise_kernels();
Kernels movement_kernels();
Kernels product_kernels();
Kernels reduction_kernels();
Kernels weight_kernels();
Kernels window_kernels();
std::vector<Bytes> split_parts(const Node& node);
PartsKernels sparse_weight_kernels();
// Random inputs cannot show what a rounding does to these, so they never vouch for a repair.
PartsKernels recurrent_kernels();
PartsKernels selection_kernels();

double number_or(const Node& node, std::string_view name, double fallback);

// For each axis of a result, what each position along it adds to the offset of an element.
using Offsets = std::vector<Ints>;
constexpr int64_t kOutside = -(int64_t{1} << 55);  // makes any sum negative

Offsets plain_offsets(const Ints& shape);
// Reads a tensor of shape `from` as `to`, repeating each element as often as that takes. This
// serves broadcasting, and scales that blocks of weights share.
Offsets stretched_offsets(const Ints& from, const Ints& to);

// What the `indices` of a gather or a scatter name in a tensor of `sizes`: for the plain op, for
// the one "along an axis", and for the one that ends in "nd".
Offsets offsets_of_rows(const Node& node, const Ints& sizes);
Offsets offsets_along_axis(const Node& node, const Ints& sizes);
Offsets offsets_of_blocks(const Node& node, const Ints& sizes);

template <typename Visit>
void walk(const Offsets& offsets, Visit&& visit, size_t axis = 0, int64_t sum = 0) {
  if (offsets.empty()) return visit(sum);
  if (axis + 1 == offsets.size()) {
    for (const int64_t offset : offsets[axis]) visit(sum + offset);
  } else {
    for (const int64_t offset : offsets[axis]) walk(offsets, visit, axis + 1, sum + offset);
  }
}

// The elements at `offsets`, and `outside` where those are negative.
Value picked(const Value& tensor, const Offsets& offsets, double outside = 0);
Value stretched(const Value& tensor, const Ints& shape);
Value transposed(const Value& tensor, const Ints& order);
Value reshaped(Value tensor, Ints shape);
// A vector as a tensor of `rank` axes that lies along `axis`. A scalar stays as it is.
Value along(const Value& vector, size_t rank, int64_t axis);

void apply_softmax(std::span<float> row);

}  // namespace modelwhy::coreml
