// A gather whose indices are constant is a few slices, or the patches that a convolution picks. Any
// other is accepted once its indices have 16 bits.

#include <algorithm>

#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/read/axes.h"
#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

// Numbers at even steps.
struct Ramp {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 1;
};

Ramp ramp_from(const Ints& numbers, size_t start) {
  Ramp ramp{numbers[start]};
  if (start + 1 == numbers.size() || numbers[start + 1] <= ramp.first) return ramp;
  ramp.step = numbers[start + 1] - ramp.first;
  while (start + ramp.count < numbers.size() &&
         numbers[start + ramp.count] == ramp.first + ramp.count * ramp.step)
    ++ramp.count;
  return ramp;
}

Ints indices_of(const Node& gather) {
  const auto size = static_cast<int64_t>(size_of(gather.tensor("x"), gather.integer("axis", 0)));
  Ints indices;
  for (const double index : loaded(gather.tensor("indices"))) {
    require(index >= -size && index < size, "an index is out of range");
    indices.push_back(static_cast<int64_t>(index < 0 ? index + size : index));
  }
  return indices;
}

bool take_slices(Editor& editor, const Node& gather) {
  constexpr size_t kMostSlices = 8;
  if (gather.type() != "gather" || gather.flag("batch_dims") || !is_float(gather.output().dtype))
    return false;
  const Ints indices = indices_of(gather);
  std::vector<Ramp> ramps;
  for (size_t at = 0; at < indices.size() && ramps.size() <= kMostSlices; at += ramps.back().count)
    ramps.push_back(ramp_from(indices, at));
  if (ramps.size() > kMostSlices) return false;
  const int64_t axis = axis_in(gather.shape().size(), gather.integer("axis", 0));
  const Ints shape = gather.output().shape;
  std::vector<ValueId> parts;
  parts.reserve(ramps.size());
  for (const Ramp& ramp : ramps)
    parts.push_back(
        build::slice(editor, gather.op().input("x"), axis, ramp.first, ramp.count, ramp.step));
  editor.replace_with(build::reshape(editor, build::concat(editor, parts, axis), shape));
  return true;
}

// The nested ramps that give `numbers`, from the innermost. Empty if there are none.
std::vector<Ramp> nested_ramps(Ints numbers) {
  std::vector<Ramp> ramps;
  while (numbers.size() > 1) {
    const Ramp ramp = ramp_from(numbers, 0);
    if (ramp.count == 1 || numbers.size() % ramp.count != 0) return {};
    Ints starts;
    for (size_t i = 0; i < numbers.size(); ++i) {
      const auto place = static_cast<int64_t>(i % ramp.count);
      if (place == 0) starts.push_back(numbers[i]);
      if (numbers[i] != starts.back() + place * ramp.step) return {};
    }
    ramps.push_back(ramp);
    numbers = starts;
  }
  return ramps;
}

// `ramps` must run over the columns and rows of the result, those of the kernel, and the channels.
std::optional<std::vector<Window>> windows_of_patches(const std::vector<Ramp>& ramps,
                                                      const Ints& image) {
  const int64_t width = image[3];
  const size_t count = image[0] * image[1] > 1 ? 5 : 4;
  if (ramps.size() != count || ramps[0].first != 0 || ramps[1].step % width != 0 ||
      ramps[3].step % width != 0 ||
      (count == 5 && (ramps[4].step != image[2] * width || ramps[4].count != image[0] * image[1])))
    return {};
  std::vector<Window> windows = {
      {ramps[3].count, ramps[1].step / width, 0, 0, ramps[3].step / width},
      {ramps[2].count, ramps[0].step, 0, 0, ramps[2].step}};
  for (const size_t i : {0, 1}) {
    const int64_t room = image[2 + i] - (windows[i].size - 1) * windows[i].dilation - 1;
    if (room < 0 || room / windows[i].stride + 1 != ramps[1 - i].count) return {};
  }
  return windows;
}

// `node` is the gather, or a reshape after it.
bool take_patches(Editor& editor, const Node& node, const Node& gather, const AneLimits& limits) {
  const ValueId image = build::behind_reshapes(editor, gather.op().input("x"));
  const Value source = editor.graph()[image];
  const Ints shape = node.output().shape;
  if (gather.type() != "gather" || gather.flag("batch_dims") || source.rank() != 4 ||
      !is_float(source.dtype) || !source.sizing.free_axes.empty() || !fits_axes(shape, limits) ||
      size_of(gather.tensor("x"), gather.integer("axis", 0)) != elements_in(source))
    return false;
  const auto windows = windows_of_patches(nested_ramps(indices_of(gather)), source.shape);
  constexpr int64_t kMostTaps = 64;
  const int64_t taps = windows ? windows->at(0).size * windows->at(1).size : 0;
  if (!windows || taps > kMostTaps) return false;
  if (!build::stays_finite(editor, image, build::Inputs::AreFinite)) return false;
  Sink picks(source.dtype);
  for (int64_t i = 0; i < source.shape[1] * taps * taps; ++i)
    picks.push(i / taps % taps == i % taps ? 1 : 0);
  const ValueId weight = editor.constant(constant_of(
      source.dtype, {source.shape[1] * taps, 1, windows->at(0).size, windows->at(1).size},
      picks.take()));
  editor.replace_with(build::reshape(
      editor, build::conv(editor, image, weight, kNoValue, *windows, source.shape[1]), shape));
  return true;
}

// As recorded on an M4: uint16 for the plain op, and int16 for the others.
void narrow_indices(Editor& editor, const Node& gather, const AneLimits& limits) {
  constexpr int kFirstWithShortIndices = 17;
  require(editor.ios_version() >= kFirstWithShortIndices, "indices of 16 bits need iOS 17");
  require(fits_axes(gather.shape(), limits) && fits_axes(gather.output().shape, limits) &&
              fits_axes(gather.shape("indices"), limits),
          "one of its axes is too long");
  const bool is_plain = gather.type() == "gather";
  const std::vector<double> indices = loaded(gather.tensor("indices"));
  require(is_plain || (std::ranges::max(indices) <= INT16_MAX && std::ranges::min(indices) >= 0),
          "its indices do not fit 16 bits");
  const DType dtype = is_plain ? DType::U16 : DType::I16;
  const Value narrow =
      constant_of(dtype, gather.shape("indices"),
                  is_plain ? stored(dtype, indices_of(gather)) : stored(dtype, indices));
  editor.replace_with(build::redone(editor, gather, {{"indices", editor.constant(narrow)}}));
}

}  // namespace

bool has_constant_indices(const Node& node) {
  return node.family() == Family::Gather && node.tensor("indices").is_constant() &&
         node.tensor("indices").dtype == DType::I32 && node.is_computed("x") &&
         node.tensor("x").dtype != DType::I32;
}

void replace_gather(Editor& editor, const Node& node, const AneLimits& limits) {
  const std::optional<Node> gather =
      editor.source(build::behind_reshapes(editor, node.op().outputs[0]));
  if (!gather || !has_constant_indices(*gather)) return;
  build::require_fixed(*gather);
  const bool is_itself = node.family() == Family::Gather;
  if (!build::is_fixed(node) || (is_itself && take_slices(editor, node)) ||
      take_patches(editor, node, *gather, limits))
    return;
  if (is_itself) narrow_indices(editor, node, limits);
}

}  // namespace modelwhy::coreml
