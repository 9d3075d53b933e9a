// The ops that expand compressed weights. Before iOS 18, indices and masks are packed into bytes.

#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"

namespace modelwhy::coreml {
namespace {

// (data - offset) * scale, where blocks of the data share an offset and a scale.
Bytes rescaled(const Node& node, const Value& data, const Value& scale, const Value* offset) {
  const Ints shape = offset == nullptr ? scale.shape : broadcast_shape(scale.shape, offset->shape);
  if (element_count(shape) > data.elements() || data.shape != node.output().shape) throw NotKnown();
  const auto spread = [&](const Value& tensor) {
    const std::vector<double> numbers = loaded(tensor);
    std::vector<double> result;
    walk(stretched_offsets(tensor.shape, shape), [&](int64_t i) { result.push_back(numbers[i]); });
    return result;
  };
  const std::vector<double> scales = spread(scale);
  const std::vector<double> offsets =
      offset == nullptr ? std::vector<double>(scales.size()) : spread(*offset);
  Source source(data);
  Sink sink(node.output().dtype);
  walk(stretched_offsets(shape, data.shape),
       [&](int64_t block) { sink.push((source.next() - offsets[block]) * scales[block]); });
  return sink.take();
}

Bytes affine(const Node& node) {
  const Value& data = node.tensor("quantized_data");
  const int64_t axis = node.integer("axis");
  const Value zero = along(node.tensor("zero_point"), data.rank(), axis);
  return rescaled(node, data, along(node.tensor("scale"), data.rank(), axis), &zero);
}

Bytes blockwise(const Node& node) {
  return rescaled(node, node.tensor("data"), node.tensor("scale"),
                  node.has("offset") ? &node.tensor("offset") : nullptr);
}

Value unpacked(const Node& node, std::string_view name, DType dtype) {
  if (!node.has("shape")) return node.tensor(name);
  return {.dtype = dtype, .shape = node.output().shape, .data = node.tensor(name).data};
}

Bytes palette(const Node& node) {
  static const std::map<int64_t, DType> index_types = {{2, DType::U1},  {4, DType::U2},
                                                       {8, DType::U3},  {16, DType::U4},
                                                       {64, DType::U6}, {256, DType::U8}};
  Ints tables = node.shape("lut");
  const int64_t width = node.has("shape") ? 1 : size_at(tables, -1);  // an entry may be a vector
  if (!node.has("shape")) tables.pop_back();
  const int64_t entries = size_at(tables, -1);
  tables.pop_back();
  const std::vector<double> lut = loaded(node.tensor("lut"));
  if (is_float(node.tensor("indices").dtype)) throw NotKnown();
  const Ints& shape = node.output().shape;
  Value codes = unpacked(node, "indices", index_types.at(entries));
  Offsets starts = stretched_offsets(tables, shape);
  for (Ints& axis : starts) {
    for (int64_t& start : axis) start *= entries * width;
  }
  if (width != 1) {
    if (width < 1) throw NotKnown();
    Ints& axis = starts.at(axis_in(shape.size(), node.integer("vector_axis")));
    for (int64_t i = 0; i < std::ssize(axis); ++i) axis[i] += i % width;
    codes = stretched(
        {.dtype = DType::U8, .shape = codes.shape, .data = stored(DType::U8, loaded<float>(codes))},
        shape);
  }
  Source indices(codes);
  Sink sink(node.output().dtype);
  walk(starts, [&](int64_t start) {
    sink.push(lut.at(start + static_cast<int64_t>(indices.next()) * width));
  });
  return sink.take();
}

Bytes sparse(const Node& node) {
  Source mask(unpacked(node, "mask", DType::U1));
  Source data(node.tensor("nonzero_data"));
  Sink sink(node.output().dtype);
  for (int64_t left = node.output().elements(); left > 0; --left)
    sink.push(mask.next() != 0 ? data.next() : 0);
  return sink.take();
}

// The mask, and `decode(block, code)` of each code that it keeps.
template <typename Decode>
std::vector<Bytes> decoded_sparse(const Node& node, const Value& mask, const Value& codes,
                                  const Ints& blocks, Decode decode) {
  Source is_kept(mask);
  Source source(codes);
  Sink sink(node.outputs().at(1)->dtype);
  walk(stretched_offsets(blocks, mask.shape), [&](int64_t block) {
    if (is_kept.next() != 0) sink.push(decode(block, source.next()));
  });
  return {mask.data, sink.take()};
}

std::vector<Bytes> sparse_blockwise(const Node& node) {
  const std::vector<double> scales = loaded(node.tensor("scale"));
  const std::vector<double> offsets =
      node.has("offset") ? loaded(node.tensor("offset")) : std::vector<double>(scales.size());
  return decoded_sparse(
      node, node.tensor("data_mask"), node.tensor("nonzero_data"), node.shape("scale"),
      [&](int64_t block, double code) { return (code - offsets.at(block)) * scales.at(block); });
}

std::vector<Bytes> sparse_palette(const Node& node) {
  Ints tables = node.shape("lut");
  const Value& codes = node.tensor("indices_nonzero_data");
  if (size_at(tables, -1) != 1 || is_float(codes.dtype)) throw NotKnown();
  const int64_t entries = size_at(tables, -2);
  const std::vector<double> lut = loaded(node.tensor("lut"));
  return decoded_sparse(node, node.tensor("indices_mask"), codes,
                        part_of(tables, 0, std::ssize(tables) - 2),
                        [&](int64_t table, double code) {
                          return lut.at(table * entries + static_cast<int64_t>(code));
                        });
}

Bytes widened(const Node& node) {
  return stored(node.output().dtype, loaded<float>(node.tensor("source_val")));
}

}  // namespace

Kernels weight_kernels() {
  return {{"constexpr_affine_dequantize", affine},
          {"constexpr_blockwise_shift_scale", blockwise},
          {"constexpr_lut_to_dense", palette},
          {"constexpr_sparse_to_dense", sparse},
          {"constexpr_cast", widened}};
}

PartsKernels sparse_weight_kernels() {
  return {{"constexpr_sparse_blockwise_shift_scale", sparse_blockwise},
          {"constexpr_lut_to_sparse", sparse_palette}};
}

}  // namespace modelwhy::coreml
