// A palette of 16 evenly spaced values is a scale and an offset, which one chip is reported to run
// several times as fast.

#include <algorithm>
#include <cmath>

#include "formats/coreml/evaluate/numbers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {

void palette_as_steps(Editor& editor, const Node& node) {
  constexpr int64_t kEntries = 16;
  constexpr int64_t kMiddle = kEntries / 2;
  constexpr double kMostUneven = 0.02;  // of a step; fp16 rounds an entry by up to 0.008
  if (node.type() != "constexpr_lut_to_dense" || node.has("shape")) return;
  const Value& indices = node.tensor("indices");
  const Value& palettes = node.tensor("lut");
  const Value& dense = node.output();
  if (indices.dtype != DType::U4 || !indices.is_constant() || !palettes.is_constant() ||
      !is_float(palettes.dtype) || dense.rank() == 0 ||
      palettes.elements() != palettes.shape[0] * kEntries)
    return;
  const std::vector<double> entries = loaded(palettes);
  std::vector<double> scales;
  Ints zeros;
  for (int64_t row = 0; row < dense.shape[0]; ++row) {
    const auto palette =
        std::span(entries).subspan(row * palettes.shape[0] / dense.shape[0] * kEntries, kEntries);
    const double step = (palette.back() - palette.front()) / (kEntries - 1);
    const int64_t zero = std::ranges::find(palette, 0.0) - palette.begin();
    for (int64_t i = 0; i < kEntries; ++i) {
      if (zero == kEntries ||
          !(std::abs(palette[i] - step * static_cast<double>(i - zero)) < kMostUneven * step))
        return;
    }
    scales.push_back(step);
    zeros.push_back(zero);
  }
  Ints by_row(dense.rank(), 1);
  by_row[0] = dense.shape[0];
  Graph& graph = editor.graph();
  Op op{.type = "constexpr_blockwise_shift_scale"};
  if (std::ranges::count(zeros, kMiddle) == std::ssize(zeros)) {
    pass(op, "data",
         {graph.add(constant_of(DType::I4, dense.shape, signed_nibbles(indices.data)))});
  } else {
    pass(op, "data", {graph.add(constant_of(DType::U4, dense.shape, indices.data))});
    pass(op, "offset", {graph.add(constant_of(DType::U4, by_row, stored(DType::U4, zeros)))});
  }
  pass(op, "scale", {graph.add(constant_of(dense.dtype, by_row, stored(dense.dtype, scales)))});
  Value result = like(dense, dense.dtype);
  result.marks.expanded = true;
  editor.replace_with(editor.emit(std::move(op), std::move(result)));
}

}  // namespace modelwhy::coreml
