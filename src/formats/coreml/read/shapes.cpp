#include "formats/coreml/read/shapes.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/divide.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/coreml/program.h"
#include "formats/coreml/read/axes.h"
#include "formats/coreml/read/bounds.h"

namespace modelwhy::coreml {
namespace {

// One product of a size and an argument is in range, but a second may not be.
int64_t times(int64_t size, int64_t factor) {
  require_possible({size});
  return size * factor;
}

Ints broadcast(const Node& node) {
  Ints shape;
  for (const Value* input : node.inputs()) shape = broadcast_shape(shape, shape_of(*input));
  return shape;
}

Ints windowed(const Node& node) {
  Ints shape = node.shape();
  const Ints kernel = node.kernel();
  const size_t count = kernel.size();
  const Ints strides = node.strides();
  const Ints dilations = node.ints("dilations", count, 1);
  const std::string padding = node.text("pad_type", "valid");
  const Ints pads = padding == "custom" ? node.ints("pad", 2 * count, 0) : Ints(2 * count, 0);
  const bool is_same = padding.starts_with("same");
  for (size_t i = 0; i < count; ++i) {
    int64_t& size = size_at(shape, static_cast<int64_t>(i - count));
    if (std::min({kernel[i], strides[i], dilations[i]}) < 1)
      fail("its window has a size or step under 1");
    const int64_t reach = (kernel[i] - 1) * dilations[i] + 1;
    const int64_t pad = pads[2 * i] + pads[2 * i + 1];
    if (node.type() == "conv_transpose") {
      size = is_same ? size * strides[i] : (size - 1) * strides[i] + reach - pad;
    } else if (is_same) {
      size = divide_up(size, strides[i]);
    } else if (node.flag("ceil_mode")) {
      const int64_t steps = divide_up(size + pad - reach, strides[i]);
      const bool starts_in_padding = pad > 0 && steps * strides[i] >= size + pads[2 * i];
      size = starts_in_padding ? steps : steps + 1;
    } else {
      size = divide_down(size + pad - reach, strides[i]) + 1;
    }
    if (size < 1) fail("its window is larger than its input");
  }
  return shape;
}

Ints conv(const Node& node) {
  Ints shape = windowed(node);
  const Ints& weight = node.shape("weight");
  const bool is_transposed = node.type() == "conv_transpose";
  size_at(shape, 1 - std::ssize(weight)) =
      is_transposed ? weight.at(1) * node.integer("groups", 1) : weight.at(0);
  if (!node.has("output_shape")) return shape;
  const Ints given = node.ints("output_shape");
  return joined(part_of(shape, 0, std::ssize(shape) - std::ssize(given)), given);
}

Ints linear(const Node& node) {
  Ints shape = node.shape();
  const int64_t outputs = node.shape("weight").at(0);
  // An inner-product layer takes the last three of four or five axes as one.
  if (node.flag("flattens") && shape.size() > 3) {
    return joined(part_of(shape, 0, std::ssize(shape) - 3), {outputs, 1, 1});
  }
  size_at(shape, -1) = outputs;
  return shape;
}

Ints matmul(const Node& node) {
  Ints x = node.shape();
  Ints y = node.shape("y");
  if (x.size() > 1 && node.flag("transpose_x")) std::swap(size_at(x, -1), size_at(x, -2));
  if (y.size() > 1 && node.flag("transpose_y")) std::swap(size_at(y, -1), size_at(y, -2));
  if (size_at(x, -1) != size_at(y, y.size() > 1 ? -2 : -1)) {
    fail("{} cannot be multiplied by {}", format_shape(x), format_shape(y));
  }
  const auto batch = [](const Ints& shape) {
    return part_of(shape, 0, std::max<int64_t>(std::ssize(shape) - 2, 0));
  };
  Ints shape = broadcast_shape(batch(x), batch(y));
  if (x.size() > 1) shape.push_back(size_at(x, -2));
  if (y.size() > 1) shape.push_back(size_at(y, -1));
  return shape;
}

// MIL has one equation, "nchw,nwhu->nchu", under any letters and with or without its batch.
Ints einsum(const Node& node) {
  const std::vector<const Value*> values = node.tensors("values");
  Ints x = shape_of(*values.at(0));
  Ints y = shape_of(*values.at(1));
  size_at(y, -3) = size_at(x, -3);
  size_at(x, -1) = size_at(y, -1);
  return broadcast_shape(x, y);
}

Ints attention(const Node& node) {
  Ints shape = node.shape("query");
  Ints value = node.shape("value");
  size_at(shape, -1) = size_at(value, -1);
  return shape;
}

Ints reduce(const Node& node) {
  const Ints& input = node.shape();
  Ints axes = identity_order(input.size());
  if (node.family() == Family::ArgReduce) axes = {node.integer("axis", -1)};
  if (node.has("axes")) axes = node.ints("axes");
  Ints shape = input;
  for (const int64_t axis : axes) size_at(shape, axis) = node.flag("keep_dims") ? 1 : -1;
  std::erase(shape, -1);
  return shape;
}

Ints reshape(const Node& node) {
  const Ints& input = node.shape();
  Ints shape = node.ints("shape");
  require_within_limit(shape.size(), kHighestRank, "axes");
  // A zero copies the size of the axis that is as far from the end.
  for (int64_t i = -std::ssize(shape); i < 0; ++i) {
    if (size_at(shape, i) != 0 || element_count(input) == 0) continue;
    size_at(shape, i) = -i <= std::ssize(input) ? input[input.size() + i] : 1;
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = divide_down(element_count(input), element_count(shape));
  }
  if (element_count(shape) != element_count(input)) {
    fail("{} cannot be reshaped to {}", format_shape(input), format_shape(shape));
  }
  return shape;
}

Ints reshape_like(const Node& node) {
  const std::vector<const Value*> references = node.tensors("ref_tensors");
  const auto begins = node.tensors("begins");
  const auto ends = node.tensors("ends");
  const auto masks = node.tensors("end_masks");
  Ints shape;
  for (size_t i = 0; i < references.size(); ++i) {
    const Ints& source = shape_of(*references[i]);
    const auto position = [&](const Value* bound) {
      const auto index = std::llround(contents_of(*bound).at(0));
      return index < 0 ? index + std::ssize(source) : index;
    };
    const bool to_end = contents_of(*masks.at(i)).at(0) != 0;
    const int64_t end = to_end ? std::ssize(source) : position(ends.at(i));
    shape = joined(shape, part_of(source, position(begins.at(i)), end));
    require_possible(shape);
  }
  return shape;
}

Ints flatten2d(const Node& node) {
  const Ints& input = node.shape();
  int64_t axis = node.integer("axis", 1);
  if (axis < 0) axis += std::ssize(input);
  return {element_count(part_of(input, 0, axis)),
          element_count(part_of(input, axis, std::ssize(input)))};
}

Ints expand_dims(const Node& node) {
  const Ints& input = node.shape();
  const Ints axes = node.ints("axes");
  Ints shape(input.size() + axes.size(), -1);
  for (const int64_t axis : axes) size_at(shape, axis) = 1;
  size_t next = 0;
  for (int64_t& size : shape) size = size < 0 ? input.at(next++) : size;
  return shape;
}

Ints squeeze(const Node& node) {
  Ints shape = node.shape();
  for (const int64_t axis : node.has("axes") ? node.ints("axes") : identity_order(shape.size())) {
    if (size_at(shape, axis) == 1) size_at(shape, axis) = -1;
  }
  std::erase(shape, -1);
  return shape;
}

Ints transpose(const Node& node) {
  Ints input = node.shape();
  Ints shape;
  for (const int64_t axis : node.ints("perm")) shape.push_back(size_at(input, axis));
  return shape;
}

Ints concat(const Node& node) {
  const std::vector<const Value*> values = node.tensors("values");
  const int64_t axis = node.integer("axis");
  Ints shape;
  int64_t total = 0;
  for (const Value* value : values) {
    shape = value->rank() == 0 && value->sizing.sized ? Ints{1} : shape_of(*value);
    total += size_at(shape, axis);
  }
  size_at(shape, axis) = total;
  return shape;
}

Ints stack(const Node& node) {
  const std::vector<const Value*> values = node.tensors("values");
  Ints shape = shape_of(*values[0]);
  shape.insert(shape.begin() + axis_in(shape.size() + 1, node.integer("axis")), std::ssize(values));
  return shape;
}

Ints slice(const Node& node) {
  Ints shape;
  for (const Span& span : spans_of(node)) {
    if (!span.is_squeezed) shape.push_back(span.count);
  }
  return shape;
}

Ints pad(const Node& node) {
  Ints shape = node.shape();
  const Ints pads = node.ints("pad");
  const int64_t count = std::ssize(pads) / 2;
  for (int64_t i = 0; i < count; ++i) size_at(shape, i - count) += pads[2 * i] + pads[2 * i + 1];
  return shape;
}

Ints crop(const Node& node) {
  Ints shape = node.shape();
  const Ints height = node.ints("crop_height", 2, 0);
  const Ints width = node.ints("crop_width", 2, 0);
  size_at(shape, -2) -= height[0] + height[1];
  size_at(shape, -1) -= width[0] + width[1];
  return shape;
}

Ints tile(const Node& node) {
  Ints shape = node.shape();
  const Ints repeats = node.ints("reps");
  for (int64_t i = 0; i < std::ssize(repeats); ++i) {
    size_at(shape, i - std::ssize(repeats)) *= repeats[i];
  }
  return shape;
}

Ints gather(const Node& node) {
  const Ints& input = node.shape();
  const Ints& indices = node.shape("indices");
  const int64_t axis = axis_in(input.size(), node.integer("axis", 0));
  const Ints taken = part_of(indices, node.integer("batch_dims", 0), std::ssize(indices));
  return joined(joined(part_of(input, 0, axis), taken),
                part_of(input, axis + 1, std::ssize(input)));
}

Ints gather_nd(const Node& node) {
  const Ints& input = node.shape();
  Ints indices = node.shape("indices");
  const int64_t indexed = node.integer("batch_dims", 0) + size_at(indices, -1);
  indices.pop_back();
  return joined(indices, part_of(input, indexed, std::ssize(input)));
}

Ints with_last(const Ints& shape, const Ints& sizes) {
  return joined(part_of(shape, 0, std::ssize(shape) - std::ssize(sizes)), sizes);
}

Ints upsample(const Node& node) {
  Ints shape = node.shape();
  const auto scale = [&](int64_t axis, std::string_view name) {
    const double factor = node.has(name) ? node.numbers(name).at(0) : 1;
    int64_t& size = size_at(shape, axis);
    size = std::llround(std::floor(static_cast<double>(size) * factor));
  };
  scale(-2, "scale_factor_height");
  scale(-1, "scale_factor_width");
  return shape;
}

Ints resize_to_target(const Node& node) {
  return with_last(node.shape(),
                   {node.integer("target_size_height", 1), node.integer("target_size_width", 1)});
}

Ints resize(const Node& node) {
  Ints shape = node.shape();
  const Ints sizes = node.ints("shape");
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    if (sizes[i] != 0) size_at(shape, i - std::ssize(sizes)) = sizes[i];
  }
  return shape;
}

Ints crop_resize(const Node& node) {
  Ints input = node.shape();
  const Ints sizes = {size_at(input, -3), node.integer("target_height", 1),
                      node.integer("target_width", 1)};
  if (node.has("boxes")) return joined({node.shape("boxes").at(0)}, sizes);
  const Ints& regions = node.shape("roi");
  constexpr int64_t kWithBatchIndex = 5;
  return joined({regions.at(0), regions.at(2) == kWithBatchIndex ? 1 : size_at(input, -4)}, sizes);
}

int64_t block_size(const Node& node) {
  for (const char* name : {"upscale_factor", "downscale_factor"}) {
    if (node.has(name)) return node.integer(name);
  }
  return node.integer("block_size");
}

Ints depth_to_space(const Node& node) {
  Ints shape = node.shape();
  const int64_t block = block_size(node);
  return with_last(shape, {divide_down(size_at(shape, -3), block * block),
                           size_at(shape, -2) * block, size_at(shape, -1) * block});
}

Ints space_to_depth(const Node& node) {
  Ints shape = node.shape();
  const int64_t block = block_size(node);
  return with_last(
      shape, {times(size_at(shape, -3) * block, block), divide_down(size_at(shape, -2), block),
              divide_down(size_at(shape, -1), block)});
}

Ints move_batch(const Node& node) {
  const bool to_batch = node.type() == "space_to_batch";
  Ints shape = node.shape();
  const Ints blocks = node.ints("block_shape");
  const Ints edges = node.ints(to_batch ? "paddings" : "crops", 2 * blocks.size(), 0);
  for (size_t i = 0; i < blocks.size(); ++i) {
    const int64_t edge = edges[2 * i] + edges[2 * i + 1];
    int64_t& size = shape.at(2 + i);
    size = to_batch ? divide_down(size + edge, blocks[i]) : size * blocks[i] - edge;
    shape[0] = to_batch ? times(shape[0], blocks[i]) : divide_down(shape[0], blocks[i]);
  }
  return shape;
}

Ints sliding_windows(const Node& node) {
  Ints shape = node.shape();
  const int64_t axis = axis_in(shape.size(), node.integer("axis"));
  const int64_t size = node.integer("size");
  shape[axis] = divide_down(shape[axis] - size, node.integer("stride", 1)) + 1;
  shape.insert(shape.begin() + axis + 1, size);
  return shape;
}

Ints one_hot(const Node& node) {
  Ints shape = node.shape("indices");
  const int64_t axis = axis_in(shape.size() + 1, node.integer("axis", -1));
  shape.insert(shape.begin() + axis, node.integer("one_hot_vector_size"));
  return shape;
}

Ints range(const Node& node) {
  const double length = node.numbers("end").at(0) - node.numbers("start").at(0);
  return {std::max<int64_t>(std::llround(std::ceil(length / node.numbers("step").at(0))), 0)};
}

Ints top_k(const Node& node) {
  Ints shape = node.shape();
  size_at(shape, node.integer("axis", -1)) = node.integer("k", 1);
  return shape;
}

Ints filled(const Node& node) {
  return node.has("ref_tensor") ? node.shape("ref_tensor") : node.ints("shape");
}

std::vector<Ints> split_up(const Node& node) {
  Ints shape = node.shape();
  int64_t& size = size_at(shape, node.integer("axis"));
  const size_t count = node.op().outputs.size();
  const Ints sizes = node.has("split_sizes")
                         ? node.ints("split_sizes")
                         : Ints(count, divide_down(size, std::ssize(node.op().outputs)));
  std::vector<Ints> shapes;
  for (const int64_t part : sizes) {
    size = part;
    shapes.push_back(shape);
  }
  return shapes;
}

// [steps, batch, features] in a program; a network adds two axes of size 1.
std::vector<Ints> recurrent(const Node& node) {
  const Ints& input = node.shape();
  const int64_t hidden = node.shape("weight_hh").at(1);
  const int64_t width = node.text("direction") == "bidirectional" ? 2 * hidden : hidden;
  const int64_t steps = node.flag("output_sequence") ? input.at(0) : 1;
  const Ints rest(std::max<size_t>(input.size(), 3) - 3, 1);
  const Ints state = rest.empty() ? Ints{input.at(1), width} : joined({1, input[1], hidden}, rest);
  std::vector<Ints> shapes(std::max<size_t>(node.op().outputs.size(), 1), state);
  shapes[0] = joined({steps, input[1], width}, rest);
  return shapes;
}

using Inference = Ints (*)(const Node&);

Inference rule_of_type(const std::string& type) {
  static const auto by_type = [] {
    const std::vector<std::pair<std::string_view, Inference>> rules = {
        {"einsum", einsum},
        {"reshape", reshape},
        {"reshape_like", reshape_like},
        {"flatten2d", flatten2d},
        {"expand_dims", expand_dims},
        {"squeeze", squeeze},
        {"transpose", transpose},
        {"concat", concat},
        {"stack", stack},
        {"slice_by_index slice_by_size", slice},
        {"pad", pad},
        {"crop", crop},
        {"tile", tile},
        {"gather", gather},
        {"gather_nd", gather_nd},
        {"upsample_bilinear upsample_nearest_neighbor", upsample},
        {"resize_bilinear resize_nearest_neighbor", resize_to_target},
        {"resize", resize},
        {"crop_resize", crop_resize},
        {"depth_to_space pixel_shuffle", depth_to_space},
        {"space_to_depth pixel_unshuffle", space_to_depth},
        {"space_to_batch batch_to_space", move_batch},
        {"sliding_windows", sliding_windows},
        {"one_hot", one_hot},
        {"range_1d", range},
        {"topk", top_k},
        {"identity reverse argsort slice_update", [](const Node& n) { return n.shape(); }},
        {"read_state quantize dequantize", [](const Node& n) { return n.shape("input"); }},
        {"coreml_update_state", [](const Node& n) { return n.shape("state"); }},
        {"gather_along_axis", [](const Node& n) { return n.shape("indices"); }},
        {"shape", [](const Node& n) { return Ints{std::ssize(n.shape())}; }},
        {"broadcast_to", [](const Node& n) { return broadcast_shape(n.shape(), filled(n)); }},
        {"random_categorical",
         [](const Node& n) { return with_last(n.shape(), {n.integer("size", 1)}); }},
        {"resample",
         [](const Node& n) { return with_last(n.shape(), part_of(n.shape("coordinates"), 1, 3)); }},
        {"affine",
         [](const Node& n) {
           return with_last(n.shape(), {n.integer("output_height"), n.integer("output_width")});
         }},
    };
    std::map<std::string, Inference> table;
    for (const auto& [types, rule] : rules) {
      for (const std::string& name : split(types, ' ')) table[name] = rule;
    }
    return table;
  }();
  const auto found = by_type.find(type);
  return found == by_type.end() ? nullptr : found->second;
}

Ints common_shape(const Node& node) {
  if (const Inference rule = rule_of_type(node.type())) return rule(node);
  // clang-format off
  switch (node.family()) {
    case Family::Conv: return conv(node);
    case Family::Linear: return linear(node);
    case Family::MatMul: return matmul(node);
    case Family::Attention: return attention(node);
    case Family::Pool: return windowed(node);
    case Family::Reduce: case Family::ArgReduce: return reduce(node);
    case Family::Binary: case Family::Compare: case Family::Select: return broadcast(node);
    case Family::Fill: case Family::Random: return filled(node);
    case Family::Scatter: return node.shape("data");
    case Family::Unary: case Family::RareUnary: case Family::Cast: case Family::Softmax:
    case Family::Norm: case Family::Scan: return node.shape(node.has("x") ? "x" : "data");
    default: throw NotKnown();
  }
  // clang-format on
}

}  // namespace

std::vector<Ints> infer_shapes(const Node& node) {
  try {
    std::vector<Ints> shapes;
    if (node.type() == "split") {
      shapes = split_up(node);
    } else if (node.family() == Family::Recurrent) {
      shapes = recurrent(node);
    } else {
      const Ints shape = common_shape(node);
      require_possible(shape);
      shapes.assign(node.op().outputs.size(), shape);
    }
    if (shapes.size() != node.op().outputs.size()) fail("it has the wrong number of outputs");
    for (const Ints& shape : shapes) require_possible(shape);
    return shapes;
  } catch (const std::out_of_range&) {
    fail("an argument has too few axes or elements");
  }
}

}  // namespace modelwhy::coreml
