#include <algorithm>
#include <cmath>

#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/evaluate/matrix.h"
#include "formats/coreml/read/axes.h"
#include "formats/coreml/window.h"
#include "ir/elements.h"

namespace modelwhy::coreml {
namespace {

// Which elements of a channel of the input each position of the output reads.
class Taps {
 public:
  explicit Taps(const Node& node)
      : windows_(windows_of(node)),
        input_(part_of(node.shape(), 2, std::ssize(node.shape()))),
        output_(part_of(node.output().shape, 2, std::ssize(node.shape()))),
        strides_(strides_of(input_)),
        is_transposed_(node.type() == "conv_transpose"),
        offsets_(windows_.size()) {
    constexpr int64_t kMostTaps = 1 << 20;
    if (element_count(node.kernel()) > kMostTaps) throw NotKnown();
  }

  int64_t inputs() const { return element_count(input_); }
  int64_t outputs() const { return element_count(output_); }

  // An offset for each tap, negative in the padding.
  const Ints& at(int64_t position) {
    padded_count_ = 1;
    for (size_t axis = windows_.size(); axis-- > 0; position /= output_[axis]) {
      const Window& window = windows_[axis];
      const int64_t i = position % output_[axis];
      offsets_[axis].clear();
      for (int64_t tap = 0; tap < window.size; ++tap) {
        const int64_t shift = tap * window.dilation - window.before;
        int64_t source = i * window.stride + shift;
        if (is_transposed_)
          source = (i - shift) % window.stride == 0 ? (i - shift) / window.stride : -1;
        const bool is_inside = source >= 0 && source < input_[axis];
        offsets_[axis].push_back(is_inside ? source * strides_[axis] : kOutside);
      }
      padded_count_ *=
          std::min(window.size, window.before + input_[axis] + window.after - i * window.stride);
    }
    taps_.clear();
    walk(offsets_, [&](int64_t offset) { taps_.push_back(offset); });
    return taps_;
  }

  // How many of the last position's taps lie in the input or its declared padding.
  int64_t padded_count() const { return padded_count_; }

 private:
  std::vector<Window> windows_;
  Ints input_;
  Ints output_;
  Ints strides_;
  bool is_transposed_;
  Offsets offsets_;
  Ints taps_;
  int64_t padded_count_ = 0;
};

Bytes pool(const Node& node) {
  Taps taps(node);
  require_time_for(16 * elements_in(node.output()) * element_count(node.kernel()));
  const bool takes_largest = node.type() == "max_pool";
  const bool counts_padding = !node.flag("exclude_padding_from_average");
  const std::vector<float> x = loaded<float>(node.tensor("x"));
  std::vector<float> result(node.output().elements());
  const int64_t inputs = taps.inputs();
  const int64_t outputs = taps.outputs();
  for (int64_t position = 0; position < outputs; ++position) {
    Ints inside = taps.at(position);
    std::erase_if(inside, [](int64_t offset) { return offset < 0; });
    if (inside.empty()) throw NotKnown();  // devices differ on a window of padding alone
    for (int64_t plane = 0; plane * outputs < std::ssize(result); ++plane) {
      double total = takes_largest ? -INFINITY : 0;
      for (const int64_t offset : inside) {
        const double number = x[plane * inputs + offset];
        total = takes_largest ? std::max(total, number) : total + number;
      }
      if (!takes_largest) total /= counts_padding ? taps.padded_count() : std::ssize(inside);
      result[plane * outputs + position] = static_cast<float>(total);
    }
  }
  return stored(node.output().dtype, result);
}

// For each group, a row for each output channel, of its taps with the input channels innermost.
std::vector<Matrix> filters_of(const Node& node, int64_t groups) {
  const Value& weight = node.tensor("weight");
  if (weight.rank() != node.shape().size()) throw NotKnown();
  if (groups < 1 || groups > weight.shape[0]) throw NotKnown();
  const Value grouped = reshaped(
      weight, {groups, weight.shape[0] / groups, weight.shape[1], element_count(node.kernel())});
  const Value turned =
      transposed(grouped, node.type() == "conv" ? Ints{0, 1, 3, 2} : Ints{0, 2, 3, 1});
  const int64_t rows = turned.shape[1];
  const Value flat = reshaped(turned, {groups * rows, turned.shape[2] * turned.shape[3]});
  std::vector<Matrix> filters;
  for (int64_t group = 0; group < groups; ++group) filters.emplace_back(flat, group * rows, rows);
  return filters;
}

Bytes convolve(const Node& node) {
  constexpr int64_t kPanelRows = 32;
  Taps taps(node);
  const int64_t groups = node.integer("groups", 1);
  const std::vector<Matrix> filters = filters_of(node, groups);
  const int64_t batch = node.shape()[0];
  const int64_t channels = node.shape()[1];
  const int64_t depth = channels / groups;
  const int64_t made = node.output().shape[1];
  const int64_t inputs = taps.inputs();
  const int64_t outputs = taps.outputs();
  const int64_t length = depth * element_count(node.kernel());
  if (element_count({length, made}) != node.tensor("weight").elements() ||
      node.output().shape[0] != batch)
    throw NotKnown();
  require_time_for(elements_in(node.output()) * static_cast<double>(length));
  const std::vector<float> x =
      loaded<float>(transposed(reshaped(node.tensor("x"), {batch, channels, inputs}), {0, 2, 1}));
  std::vector<float> result(node.output().elements());
  for (int64_t first = 0; first < outputs; first += kPanelRows) {
    std::vector<Ints> sources;
    for (int64_t i = first; i < std::min(first + kPanelRows, outputs); ++i)
      sources.push_back(taps.at(i));
    Matrix patches(std::ssize(sources), length);
    for (int64_t part = 0; part < batch * groups; ++part) {
      const float* image = x.data() + part / groups * inputs * channels + part % groups * depth;
      for (int64_t i = 0; i < std::ssize(sources); ++i) {
        float* next = patches.row(i).data();
        for (const int64_t offset : sources[i])
          next = offset < 0 ? next + depth : std::copy_n(image + offset * channels, depth, next);
      }
      filters[part % groups].multiply(patches, &result[part * (made / groups) * outputs + first],
                                      outputs);
    }
  }
  if (node.has("bias")) {
    const std::vector<float> bias = loaded<float>(reshaped(node.tensor("bias"), {made}));
    for (int64_t i = 0; i < std::ssize(result); ++i) result[i] += bias[i / outputs % made];
  }
  return stored(node.output().dtype, result);
}

}  // namespace

Kernels window_kernels() {
  return {{"max_pool", pool}, {"avg_pool", pool}, {"conv", convolve}, {"conv_transpose", convolve}};
}

}  // namespace modelwhy::coreml
