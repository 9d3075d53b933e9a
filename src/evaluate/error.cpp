#include "evaluate/error.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace modelwhy {
namespace {

// The magnitudes between one power of two and the next.
struct Octave {
  int64_t count = 0;
  double largest = 0;
};

// In rising order, without the empty ones.
std::vector<Octave> octaves_of(const Value& tensor) {
  constexpr uint64_t kFractionBits = 52;
  std::vector<Octave> octaves(size_t{1} << (63 - kFractionBits));
  for (int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    const double size = std::abs(element_at(tensor.dtype, tensor.data, i));
    if (size == 0 || !std::isfinite(size)) continue;
    Octave& octave = octaves[std::bit_cast<uint64_t>(size) >> kFractionBits];
    octave = {octave.count + 1, std::max(octave.largest, size)};
  }
  std::erase_if(octaves, [](const Octave& octave) { return octave.count == 0; });
  return octaves;
}

// Fillers are 10,000 times the size that a twentieth of the elements stay under.
void drop_rare_fillers(std::vector<Octave>& octaves) {
  constexpr double kWidestSpan = 1e4;
  int64_t left = std::transform_reduce(octaves.begin(), octaves.end(), int64_t{0}, std::plus(),
                                       [](const Octave& octave) { return octave.count; }) /
                 20;
  auto low = octaves.begin();
  while ((left -= low->count) >= 0) ++low;
  const double most = kWidestSpan * low->largest;
  std::erase_if(octaves, [&](const Octave& octave) { return octave.largest > most; });
}

// Fillers may also be nearly all of a tensor, or as small as the -10,000 of BERT. Then they show
// as a narrow band far above the rest.
void drop_banded_fillers(std::vector<Octave>& octaves) {
  constexpr double kLeastFiller = 4096;
  constexpr double kWidestBand = 4;
  constexpr double kLeastGap = 100;
  for (size_t first = octaves.size(); first-- > 1;) {
    const double size = octaves[first].largest;
    if (size < kLeastFiller || octaves.back().largest > kWidestBand * size) return;
    if (size > kLeastGap * octaves[first - 1].largest) octaves.resize(first);
  }
}

// A float that a method returns bare was computed like any other.
double error_of_literal(const Attr& expected, const Attr& actual) {
  if (expected.type != actual.type || expected.integer != actual.integer ||
      expected.text != actual.text)
    return INFINITY;
  const auto tensor_of = [](const Attr& literal) {
    return Value{.dtype = DType::F64, .data = encode_elements(DType::F64, {literal.real})};
  };
  return ErrorMeasure(tensor_of(expected)).at(0, actual.real);
}

// A step of a mask or of a few classes is no rounding.
constexpr double kFewestSteps = 8;

}  // namespace

bool has_numbers(const Value& value) {
  return value.is_tensor() && bits_of(value.dtype) >= 8 && !is_complex(value.dtype);
}

double usual_size(const Value& tensor) {
  if (!has_numbers(tensor)) return 0;
  std::vector<Octave> octaves = octaves_of(tensor);
  if (octaves.empty()) return 0;
  // What is under 1 is no filler, however small the rest: a probability, say.
  const double least = std::min(octaves.back().largest, 1.0);
  drop_rare_fillers(octaves);
  drop_banded_fillers(octaves);
  return std::max(octaves.back().largest, least);
}

bool is_comparable(const Value& expected, const Value& actual) {
  if (!expected.is_tensor() || !actual.is_tensor())
    return expected.is_tensor() == actual.is_tensor();
  return expected.dtype == actual.dtype && expected.shape == actual.shape &&
         expected.dim_order == actual.dim_order;
}

ErrorMeasure::ErrorMeasure(Value expected, const Leeway& leeway)
    : expected_(std::move(expected)),
      usual_(std::max(usual_size(expected_), leeway.least_size)),
      allows_step_(leeway.bytes_round &&
                   (expected_.dtype == DType::U8 || expected_.dtype == DType::I8) &&
                   usual_ >= kFewestSteps),
      only_where_finite_(leeway.only_where_finite) {}

double ErrorMeasure::at(int64_t index, double actual) const {
  return between(element_at(expected_.dtype, expected_.data, index), actual);
}

double ErrorMeasure::between(double expected, double actual) const {
  if (expected == actual) return 0;
  if (!std::isfinite(expected))
    return only_where_finite_ || (std::isnan(expected) && std::isnan(actual)) ? 0 : INFINITY;
  if (!std::isfinite(actual) || (!is_float(expected_.dtype) && !allows_step_)) return INFINITY;
  const double difference = std::abs(expected - actual);
  if (allows_step_ && difference <= 1) return 0;
  return difference / std::max(std::abs(expected), usual_);
}

double ErrorMeasure::largest(const Value& actual) const {
  if (!is_comparable(expected_, actual)) return INFINITY;
  if (expected_.literal && actual.literal)
    return error_of_literal(*expected_.literal, *actual.literal);
  if (expected_.data.text() == actual.data.text()) return 0;
  if (!is_float(actual.dtype) && !allows_step_) return INFINITY;
  double error = 0;
  for (int64_t i = 0, count = actual.elements(); i < count; ++i)
    error = std::max(error, at(i, element_at(actual.dtype, actual.data, i)));
  return error;
}

double error_between(const Value& expected, const Value& actual) {
  const bool is_same = expected.is_tensor() && is_comparable(expected, actual) &&
                       expected.data.text() == actual.data.text();
  return is_same ? 0 : ErrorMeasure(expected).largest(actual);
}

}  // namespace modelwhy
