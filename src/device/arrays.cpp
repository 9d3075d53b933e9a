#include "device/arrays.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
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

Values one_call(const Values& arrays, const std::vector<WantedArray>& inputs) {
  const std::vector<size_t> places = places_among(arrays, inputs);
  Values fitted;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (const auto place = std::ranges::find(places, input); place != places.end())
      fitted.push_back(fitted_array(arrays[place - places.begin()], inputs[input], input));
  }
  return fitted;
}

// Of arrays in C order.
Values rows_of_each(Values arrays, int64_t first, int64_t count) {
  for (Value& array : arrays) {
    array.shape[0] = 1;
    const int64_t row = array.bytes();
    array.shape[0] = count;
    array.data = array.data.slice(first * row, count * row, "a sample");
  }
  return arrays;
}

// An axis that the model lets vary is no axis of samples: such an array is just too long.
bool are_samples(const Values& arrays, const std::vector<WantedArray>& inputs, int64_t rows) {
  const Values first = rows_of_each(arrays, 0, rows);
  std::vector<size_t> places;
  try {
    places = places_among(first, inputs);
  } catch (const Error&) {
    return false;
  }
  return std::ranges::all_of(first, [&](const Value& array) {
    const WantedArray& input = inputs[places[&array - first.data()]];
    Ints other = array.shape;
    other[0] += rows == 1 ? 1 : -1;
    return array.rank() >= input.rank && shaped_for(array, input) &&
           (array.rank() > input.rank || !input.takes(other));
  });
}

// How many rows of the first axis make one sample: one, or the model's fixed batch.
std::optional<int64_t> rows_in_a_sample(const Values& arrays,
                                        const std::vector<WantedArray>& inputs) {
  constexpr int64_t kLargestBatch = 1024;
  int64_t fewest = kLargestBatch;
  for (const Value& array : arrays)
    fewest = std::min(fewest, array.rank() > 0 ? array.shape[0] : 0);
  for (int64_t rows = 1; rows <= fewest; ++rows) {
    if (are_samples(arrays, inputs, rows)) return rows;
  }
  return {};
}

std::vector<Values> samples_in(Values arrays, const std::vector<WantedArray>& inputs, size_t most) {
  std::optional<int64_t> rows;
  try {
    return {one_call(arrays, inputs)};
  } catch (const Error&) {
    for (Value& array : arrays) {
      if (array.dim_order.empty()) continue;
      array.data = transposed_data(array, inverse_of(array.dim_order)).made();
      array.shape = array.logical_shape();
      array.dim_order.clear();
    }
    if (rows = rows_in_a_sample(arrays, inputs); !rows) throw;
  }
  const int64_t total = arrays[0].shape[0];
  for (const Value& array : arrays) {
    if (array.shape[0] != total)
      fail("one array has {}, and another {}", count_of(total, "sample"), array.shape[0]);
  }
  if (total % *rows != 0)
    fail("has {}, which do not fill batches of {}", count_of(total, "sample"), *rows);
  std::vector<Values> samples;
  for (int64_t first = 0; first < total && samples.size() < most; first += *rows)
    samples.push_back(one_call(rows_of_each(arrays, first, *rows), inputs));
  return samples;
}

// In the order of their numbers, so that 2.npy comes before 10.npy.
std::vector<std::string> array_files_in(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code cause;
  if (!fs::is_directory(path, cause)) return {path};
  std::vector<std::string> files;
  for (const fs::path& entry : fs::directory_iterator(path, cause)) {
    const std::string extension = lower_case(entry.extension().string());
    if ((extension == ".npz" || extension == ".npy") && !entry.filename().string().starts_with('.'))
      files.push_back(entry);
  }
  if (cause) fail("{}: {}", path, cause.message());
  if (files.empty()) fail("{}: is a folder with no .npz or .npy file", path);
  std::ranges::sort(files, {}, [](const std::string& file) {
    return std::pair(with_numbers_padded(file), file);
  });
  return files;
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

std::vector<Values> read_samples(const std::string& path, const std::vector<WantedArray>& inputs,
                                 Arrays extent, size_t most) {
  std::vector<Values> samples;
  for (const std::string& file : array_files_in(path)) {
    if (samples.size() >= most) break;
    const Values arrays = read_npz(file);
    const bool may_lack = extent == Arrays::ForSomeInputs && !arrays.empty();
    if (may_lack ? arrays.size() > inputs.size() : arrays.size() != inputs.size()) {
      fail("{}: has {}, but the model takes {}{}{}", file, count_of(arrays.size(), "array"),
           count_of(inputs.size(), "input"), inputs.empty() ? "" : ": ", input_listing(inputs));
    }
    std::ranges::move(
        within(file, [&] { return samples_in(arrays, inputs, most - samples.size()); }),
        std::back_inserter(samples));
  }
  return samples;
}

}  // namespace modelwhy
