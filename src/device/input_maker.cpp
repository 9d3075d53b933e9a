#include "device/input_maker.h"

#include <algorithm>
#include <cmath>

#include "base/limits.h"
#include "device/input_uses.h"
#include "ir/elements.h"

namespace modelwhy {
namespace {

// Twice the caches of an 8B language model with 8,192 tokens. docs/guarantees.md states it.
constexpr int64_t kMostElements = 1 << 30;

bool is_real(DType dtype) { return is_float(part_type(dtype)) || is_float8(dtype); }

bool is_byte(DType dtype) { return dtype == DType::U8 || dtype == DType::I8; }

}  // namespace

InputMaker::InputMaker(const Graph& graph, uint64_t seed)
    : graph_(graph),
      limits_(index_limits(graph)),
      additive_(additive_masks(graph)),
      decoder_(analysis::decoder_of(graph)),
      random_(seed) {
  if (decoder_) limits_[decoder_->position] = decoder_->context;
}

bool InputMaker::is_signal(size_t input) const {
  const Value& value = graph_[graph_.inputs[input]];
  return value.is_tensor() &&
         (is_real(value.dtype) ? !additive_[input] : is_byte(value.dtype) && limits_[input] == 0);
}

bool InputMaker::is_mask(size_t input) const {
  const Value& value = graph_[graph_.inputs[input]];
  return value.is_tensor() && !is_signal(input) && limits_[input] == 0;
}

Values InputMaker::make(const std::vector<Ints>& shapes, const Filling& filling) {
  Values values;
  int64_t total = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    Value& value = values.emplace_back(graph_[graph_.inputs[i]]);
    value.shape = shapes[i];
    require_within_limit(total += value.elements(), kMostElements, "elements in its inputs");
  }
  for (size_t i = 0; i < values.size(); ++i) {
    Value& value = values[i];
    if (!value.is_tensor()) continue;
    std::vector<double> elements(as_real(value).elements());
    const int64_t row = value.shape.empty() ? 1 : value.shape.back();
    for (int64_t j = 0; j < std::ssize(elements); ++j) {
      const auto place = static_cast<double>(filling.scattered ? random_() % row : j % row);
      const int64_t row_number = j / row;
      const double length = filling.length
                                ? static_cast<double>((*filling.length + row_number) % (row + 1))
                                : (1 - filling.off) * static_cast<double>(row);
      elements[j] = element(i, filling.floats, place < length);
    }
    value.data = encode_elements(part_type(value.dtype), elements);
  }
  if (decoder_) {
    const int64_t room =
        std::max<int64_t>(decoder_->context - values[decoder_->tokens].elements(), 1);
    analysis::set_positions(*decoder_, static_cast<int64_t>(random_() % room), values);
  }
  return values;
}

double InputMaker::element(size_t input, Filling::Floats floats, bool is_on) {
  const DType dtype = graph_[graph_.inputs[input]].dtype;
  if (is_real(dtype)) return is_on || !additive_[input] ? real(floats, is_on) : -INFINITY;
  int64_t limit = limits_[input];
  if (is_byte(dtype)) {
    if (limit == 0 && floats > Filling::Floats::Positive)
      return std::clamp<double>(std::round(real(floats, is_on)), 0,
                                dtype == DType::U8 ? UINT8_MAX : INT8_MAX);
    limit = limit > 0 ? std::min<int64_t>(limit, INT8_MAX) : INT8_MAX;
  }
  if (limit == 0 || dtype == DType::Bool) return is_on ? 1 : 0;
  return static_cast<double>(random_() % limit);
}

double InputMaker::real(Filling::Floats floats, bool is_on) {
  const auto normal = [&] { return std::normal_distribution()(random_); };
  using enum Filling::Floats;
  // clang-format off
  switch (floats) {
    case Normal: return normal();
    case Positive: return std::uniform_real_distribution(0.01, 0.99)(random_);
    case Zeros: return 0;
    case Ones: return 1;
    case Equal: return 0.7;
    case Wholes: return std::round(3 * normal());
    case Pixels: return static_cast<double>(random_() % 256);
    case LargeMean: return 1000 + 8 * normal();
    case Wide: return 30 * normal();
    case Huge: return std::clamp(8000 * normal(), -6e4, 6e4);
    case Steps: return is_on ? 1 : 0;
  }
  // clang-format on
  return 0;
}

std::vector<Ints> largest_shapes(const Graph& graph) {
  std::vector<Ints> shapes;
  shapes.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) shapes.push_back(graph[input].shape);
  return shapes;
}

}  // namespace modelwhy
