#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"
#include "ir/elements.h"

namespace modelwhy::coreml {
namespace {

// Position i of each axis of the output comes from `position_of(axis, i)` of x, if that is inside.
template <typename PositionOf>
Bytes remapped(const Node& node, PositionOf position_of, double outside = 0) {
  const Value& x = node.tensor("x");
  const Offsets plain = plain_offsets(x.shape);
  Offsets offsets(x.rank());
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    for (int64_t i = 0; i < node.output().shape.at(axis); ++i) {
      const int64_t position = position_of(axis, i);
      const bool is_inside = position >= 0 && position < x.shape[axis];
      offsets[axis].push_back(is_inside ? plain[axis][position] : kOutside);
    }
  }
  return picked(x, offsets, outside).data;
}

Bytes same_data(const Node& node) { return node.tensor("x").data; }

Bytes transpose(const Node& node) { return transposed(node.tensor("x"), node.ints("perm")).data; }

Offsets sliced_offsets(const Node& node) {
  const Offsets plain = plain_offsets(node.shape());
  Offsets offsets;
  for (const Span& span : spans_of(node)) {
    const Ints& all = plain[offsets.size()];
    Ints& taken = offsets.emplace_back();
    for (int64_t i = 0; i < span.count; ++i) taken.push_back(all.at(span.first + i * span.step));
  }
  return offsets;
}

Bytes slice(const Node& node) { return picked(node.tensor("x"), sliced_offsets(node)).data; }

Bytes slice_update(const Node& node) {
  std::vector<double> result = loaded(node.tensor("x"));
  Source update(node.tensor("update"));
  walk(sliced_offsets(node), [&](int64_t offset) { result[offset] = update.next(); });
  return stored(node.output().dtype, result);
}

// concat and stack
Bytes join_values(const Node& node) {
  const Ints& shape = node.output().shape;
  const std::vector<const Value*> values = node.tensors("values");
  const int64_t axis = axis_in(shape.size(), node.integer("axis"));
  size_t rows = element_count(part_of(shape, 0, axis));
  if (node.flag("interleave")) rows *= values[0]->shape.at(axis);
  int64_t total = 0;
  for (const Value* value : values) total += static_cast<int64_t>(value->data.size());
  if (total != node.output().bytes()) throw NotKnown();
  if (total == 0) return {};
  std::vector<uint8_t> result;
  for (size_t row = 0; row < rows; ++row) {
    for (const Value* value : values) {
      const size_t length = value->data.size() / rows;
      const uint8_t* first = value->data.data() + row * length;
      result.insert(result.end(), first, first + length);
    }
  }
  return Bytes::of(std::move(result));
}

Bytes pad(const Node& node) {
  const Ints& shape = node.shape();
  Ints pads = node.ints("pad");
  pads = joined(Ints(2 * shape.size() - std::min(pads.size(), 2 * shape.size())), pads);
  const std::string mode = node.text("mode", "constant");
  const auto position_of = [&](size_t axis, int64_t i) {
    const int64_t position = i - pads[2 * axis];
    const int64_t last = shape[axis] - 1;
    if (mode == "reflect") return last - std::abs(last - std::abs(position));
    return mode == "replicate" ? std::max<int64_t>(std::min(position, last), 0) : position;
  };
  return remapped(node, position_of, number_or(node, "constant_val", 0));
}

Bytes tile(const Node& node) {
  return remapped(node, [&](size_t axis, int64_t i) { return i % node.shape()[axis]; });
}

Bytes reverse(const Node& node) {
  const Ints& shape = node.shape();
  Ints is_reversed(shape.size());
  for (const int64_t axis : node.has("axes") ? node.ints("axes") : identity_order(shape.size()))
    size_at(is_reversed, axis) = 1;
  return remapped(
      node, [&](size_t axis, int64_t i) { return is_reversed[axis] ? shape[axis] - 1 - i : i; });
}

Bytes nearest_neighbor(const Node& node) {
  return stretched(node.tensor("x"), node.output().shape).data;
}

// Where among `from` pixels the pixel i of `to` lies.
using Sampling = double (*)(double i, double from, double to);

Sampling sampling_of(const Node& node) {
  using D = double;
  static const std::map<std::string, Sampling> modes = {
      {"STRICT_ALIGN_CORNERS",
       [](D i, D from, D to) { return i * (from - 1) / std::max(to - 1, 1.0); }},
      {"UNALIGN_CORNERS", [](D i, D from, D to) { return (i + 0.5) * from / to - 0.5; }},
      {"DEFAULT", [](D i, D from, D to) { return i * from / to; }}};
  if (node.type() == "resize_bilinear") {
    const auto mode = modes.find(node.text("sampling_mode", "DEFAULT"));
    if (mode == modes.end()) throw NotKnown();
    return mode->second;
  }
  const bool aligns_corners = node.integer("align_corners", 1) != 0;
  if (node.integer("half_pixel_centers", aligns_corners ? 0 : 1) == (aligns_corners ? 1 : 0))
    throw NotKnown();
  return modes.at(aligns_corners ? "STRICT_ALIGN_CORNERS" : "UNALIGN_CORNERS");
}

Bytes bilinear(const Node& node) {
  const Sampling sample = sampling_of(node);
  const auto height = static_cast<int64_t>(size_of(node.tensor("x"), -2));
  const auto width = static_cast<int64_t>(size_of(node.tensor("x"), -1));
  const double rows = size_of(node.output(), -2);
  const double columns = size_of(node.output(), -1);
  const auto place = [&](double i, double from, double to) {
    return std::clamp(sample(i, from, to), 0.0, from - 1);
  };
  const std::vector<float> x = loaded<float>(node.tensor("x"));
  Sink sink(node.output().dtype);
  for (int64_t plane = 0; plane < std::ssize(x); plane += height * width) {
    for (int64_t i = 0; i < rows; ++i) {
      const double row = place(i, height, rows);
      for (int64_t j = 0; j < columns; ++j) {
        const double column = place(j, width, columns);
        const auto across = [&](double whole_row) {
          const float* line = &x[plane + std::lround(whole_row) * width];
          return std::lerp(line[std::lround(std::floor(column))],
                           line[std::lround(std::ceil(column))], column - std::floor(column));
        };
        sink.push(
            std::lerp(across(std::floor(row)), across(std::ceil(row)), row - std::floor(row)));
      }
    }
  }
  return sink.take();
}

template <Offsets (*kOffsets)(const Node&, const Ints&)>
Bytes gathered(const Node& node) {
  return picked(node.tensor("x"), kOffsets(node, node.shape())).data;
}

// The four ops that trade channels for blocks of pixels.
Bytes shuffle(const Node& node) {
  const bool grows = node.type() == "pixel_shuffle" || node.type() == "depth_to_space";
  const Ints& deep = grows ? node.shape() : node.output().shape;
  const Ints& wide = grows ? node.output().shape : node.shape();
  const int64_t block = wide.at(3) / std::max<int64_t>(deep.at(3), 1);
  const Ints pixels = {wide[0], wide[1], deep[2], block, deep[3], block};
  const Ints order =
      node.type().starts_with("pixel") ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4};
  const Value x = reshaped(node.tensor("x"), grows ? permuted(pixels, order) : pixels);
  return transposed(x, grows ? inverse_of(order) : order).data;
}

Bytes band_part(const Node& node) {
  const auto rows = static_cast<int64_t>(size_of(node.output(), -2));
  const auto columns = static_cast<int64_t>(size_of(node.output(), -1));
  const int64_t lower = node.integer("lower", -1);
  const int64_t upper = node.integer("upper", -1);
  std::vector<double> x = loaded(node.tensor("x"));
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t above = i % columns - i / columns % rows;
    if ((lower >= 0 && -above > lower) || (upper >= 0 && above > upper)) x[i] = 0;
  }
  return stored(node.output().dtype, x);
}

// fill, fill_like and range_1d
Bytes sequence(const Node& node) {
  const double start = number_or(node, node.has("start") ? "start" : "value", 0);
  const double step = number_or(node, "step", 0);
  Sink sink(node.output().dtype);
  for (int64_t i = 0, count = node.output().elements(); i < count; ++i) sink.push(start + i * step);
  return sink.take();
}

Bytes shape(const Node& node) { return stored(node.output().dtype, node.shape()); }

}  // namespace

std::vector<Bytes> split_parts(const Node& node) {
  const Value& x = node.tensor("x");
  const int64_t axis = axis_in(x.rank(), node.integer("axis"));
  std::vector<Bytes> parts;
  int64_t first = 0;
  for (const Value* output : node.outputs()) {
    Offsets offsets = plain_offsets(x.shape);
    offsets[axis] = part_of(offsets[axis], first, first + output->shape[axis]);
    first += output->shape[axis];
    parts.push_back(picked(x, offsets).data);
  }
  return parts;
}

Kernels movement_kernels() {
  return {{"identity", same_data},
          {"reshape", same_data},
          {"reshape_like", same_data},
          {"expand_dims", same_data},
          {"squeeze", same_data},
          {"flatten2d", same_data},
          {"transpose", transpose},
          {"slice_by_index", slice},
          {"slice_by_size", slice},
          {"slice_update", slice_update},
          {"concat", join_values},
          {"stack", join_values},
          {"pad", pad},
          {"tile", tile},
          {"reverse", reverse},
          {"upsample_nearest_neighbor", nearest_neighbor},
          {"resize_nearest_neighbor", nearest_neighbor},
          {"upsample_bilinear", bilinear},
          {"resize_bilinear", bilinear},
          {"gather", gathered<offsets_of_rows>},
          {"gather_along_axis", gathered<offsets_along_axis>},
          {"gather_nd", gathered<offsets_of_blocks>},
          {"pixel_shuffle", shuffle},
          {"pixel_unshuffle", shuffle},
          {"depth_to_space", shuffle},
          {"space_to_depth", shuffle},
          {"band_part", band_part},
          {"fill", sequence},
          {"fill_like", sequence},
          {"range_1d", sequence},
          {"shape", shape}};
}

}  // namespace modelwhy::coreml
