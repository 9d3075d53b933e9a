#include "device/arrays.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "device/input_names.h"
#include "device/npz.h"
#include "ir/elements.h"

namespace modelwhy {
namespace {

// The array under the shape that the input takes, with its elements where they are.
std::optional<Value> shaped_for(Value array, const WantedArray& input) {
  const Ints saved = array.logical_shape();
  Ints shape = saved;
  while (shape.size() > input.rank && shape[0] == 1) shape.erase(shape.begin());
  // A gray image lacks its channel too, and a number every axis.
  const size_t spare = input.is_image ? 2 : array.elements() == 1 ? input.rank : 1;
  if (shape.size() > input.rank || shape.size() + spare < input.rank) return std::nullopt;
  shape = left_padded(std::move(shape), input.rank, 1);
  Ints order;
  if (input.is_image && shape.size() == 4 && !input.takes(shape)) order = {0, 3, 1, 2};  // as PIL
  if (!input.takes(permuted(shape, order))) return std::nullopt;
  const bool is_reversed = !array.dim_order.empty();  // Fortran's order
  array.shape = shape;
  array.dim_order = identity_order(shape.size());
  if (is_reversed) {
    std::ranges::reverse(array.shape);
    std::ranges::reverse(array.dim_order);
  }
  if (!order.empty()) array.dim_order = permuted(inverse_of(order), array.dim_order);
  return array;
}

bool holds_integer(DType dtype, double number) {
  constexpr int kExactBits = 53;  // of a double
  const bool is_signed = dtype >= DType::I8 && dtype <= DType::I64;
  const int bits = dtype == DType::Bool ? 1 : bits_of(dtype) - (is_signed ? 1 : 0);
  const double end = std::ldexp(1, std::min(bits, kExactBits));
  return number == std::trunc(number) && number < end && number >= (is_signed ? -end : 0);
}

Bytes converted_elements(const Value& array, DType dtype) {
  if (is_complex(array.dtype) != is_complex(dtype)) fail("only one of them is complex");
  const DType part = part_type(dtype);
  const bool to_float = is_float(part) || is_float8(part);
  const std::vector<double> numbers = elements_of(as_real(array));
  for (const double number : numbers) {
    if (!to_float && !holds_integer(part, number)) fail("it holds {}", number);
  }
  Bytes data = encode_elements(part, numbers);
  const bool may_round = is_float(part_type(array.dtype));
  for (int64_t i = 0; to_float && i < std::ssize(numbers); ++i) {
    const double kept = element_at(part, data, i);
    if (may_round ? std::isfinite(numbers[i]) && !std::isfinite(kept) : kept != numbers[i])
      fail("it holds {}", numbers[i]);
  }
  return data;
}

Value fitted_array(const Value& saved, const WantedArray& input, size_t position) {
  const std::string refusal =
      fmt::format("{} is {}, so it cannot be {}", input_title(input, position), input.type,
                  describe(saved.dtype, saved.logical_shape()));
  std::optional<Value> array = shaped_for(saved, input);
  if (!array) fail("{}", refusal);
  if (!std::ranges::is_sorted(array->dim_order))
    array->data = transposed_data(*array, inverse_of(array->dim_order));
  array->shape = array->logical_shape();
  array->dim_order.clear();
  array->name = input.name;
  if (input.is_image || array->dtype == input.dtype) return *array;
  array->data = within(refusal, [&] { return converted_elements(*array, input.dtype); });
  array->dtype = input.dtype;
  return *array;
}

// Arrays that are just what their inputs take go by that, whatever else they could be made into.
std::vector<size_t> places_among(const Values& arrays, const std::vector<WantedArray>& inputs) {
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const WantedArray& input : inputs) names.push_back(input.name);
  using Test = std::function<bool(const Value&, size_t)>;
  const Test has_shape = [&](const Value& array, size_t i) {
    return shaped_for(array, inputs[i]).has_value();
  };
  const Test is_alike = [&](const Value& array, size_t i) {
    return is_float(array.dtype) == is_float(inputs[i].dtype) && has_shape(array, i);
  };
  const Test is_exact = [&](const Value& array, size_t i) {
    return array.dtype == inputs[i].dtype && inputs[i].takes(array.logical_shape());
  };
  for (const Test& fits : {is_exact, is_alike}) {
    try {
      return places_of(arrays, names, fits);
    } catch (const Error&) {
      continue;
    }
  }
  return places_of(arrays, names, has_shape);
}

}  // namespace

std::string input_title(const WantedArray& input, size_t position) {
  return input.name.empty() ? fmt::format("input {}", position)
                            : fmt::format("input '{}'", input.name);
}

std::string input_listing(const std::vector<WantedArray>& inputs) {
  constexpr size_t kMostListed = 8;
  std::vector<std::string> items;
  for (const WantedArray& input : inputs) {
    if (items.size() == kMostListed) return join(items, ", ") + ", ..";
    items.push_back(fmt::format(
        "{} {}", input.name.empty() ? std::to_string(items.size()) + ":" : input.name, input.type));
  }
  return join(items, ", ");
}

Values read_arrays(const std::string& path, const std::vector<WantedArray>& inputs, Arrays extent) {
  const Values arrays = read_npz(path);
  return within(path, [&] {
    const bool may_lack = extent == Arrays::ForSomeInputs && !arrays.empty();
    if (may_lack ? arrays.size() > inputs.size() : arrays.size() != inputs.size()) {
      fail("has {}, but the model takes {}{}{}", count_of(arrays.size(), "array"),
           count_of(inputs.size(), "input"), inputs.empty() ? "" : ": ", input_listing(inputs));
    }
    const std::vector<size_t> places = places_among(arrays, inputs);
    Values fitted;
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (const auto place = std::ranges::find(places, input); place != places.end())
        fitted.push_back(fitted_array(arrays[place - places.begin()], inputs[input], input));
    }
    return fitted;
  });
}

}  // namespace modelwhy
