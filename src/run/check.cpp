#include "run/check.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"

namespace modelwhy {
namespace {

// Appends each call's results as it goes, so that a failure shows which call it was.
void record(const Program& program, const std::vector<Values>& calls, const RunOptions& options,
            std::vector<Values>& results) {
  const Progress progress("Checking the outputs");
  results.clear();
  Runner runner(options);
  const Runner::Session session = runner.load(program);
  for (const Values& inputs : calls) {
    progress.step(fmt::format("call {} of {}", results.size() + 1, calls.size()));
    results.push_back(runner.run(session, inputs));
  }
}

bool same_literal(const Attr& a, const Attr& b) {
  return a.type == b.type && a.integer == b.integer && a.real == b.real && a.text == b.text;
}

template <typename Test>
bool all_elements(const Value& tensor, Test test) {
  for (int64_t i = 0, count = tensor.elements(); i < count; ++i) {
    if (!test(element_at(tensor.dtype, tensor.data, i))) return false;
  }
  return true;
}

bool has_floats(const Value& value) {
  return value.is_tensor() && is_float(value.dtype) && value.elements() > 0;
}

bool is_finite(const Value& value) {
  return !has_floats(value) || all_elements(value, [](double x) { return std::isfinite(x); });
}

bool is_all_nan(const Value& value) {
  return has_floats(value) && all_elements(value, [](double x) { return std::isnan(x); });
}

// A file does not say which axes are dynamic, so its owner may see that these were never meant.
std::string other_shapes(const Values& inputs, const Values& example) {
  if (std::ranges::equal(inputs, example, {}, &Value::shape, &Value::shape)) return "";
  std::vector<std::string> types;
  for (const Value& input : inputs) types.push_back(describe(input.dtype, input.logical_shape()));
  return ", for the inputs " + join(types, ", ");
}

}  // namespace

double relative_error(const Value& expected, const Value& actual) {
  if (expected.literal && actual.literal)
    return same_literal(*expected.literal, *actual.literal) ? 0 : INFINITY;
  if (!expected.same_type(actual)) return INFINITY;
  if (expected.data.text() == actual.data.text()) return 0;
  // Bytes are quantized numbers or pixels, where rounding may move one by a step.
  if (!is_float(expected.dtype) && expected.dtype != DType::I8 && expected.dtype != DType::U8)
    return INFINITY;
  double largest = 0;
  double difference = 0;
  for (int64_t i = 0, count = expected.elements(); i < count; ++i) {
    const double a = element_at(expected.dtype, expected.data, i);
    const double b = element_at(actual.dtype, actual.data, i);
    if (std::isfinite(a) && std::isfinite(b)) {
      largest = std::max(largest, std::abs(a));
      difference = std::max(difference, std::abs(a - b));
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return INFINITY;
    }
  }
  return difference == 0 ? 0 : difference / largest;
}

OutputCheck compare_outputs(const Program& old_program, const Program& new_program,
                            std::vector<Values> calls, const Values& zeros,
                            const RunOptions& options) {
  size_t ordinary = calls.size();
  calls.push_back(zeros);
  std::vector<Values> expected;
  while (expected.size() != calls.size()) {
    try {
      record(old_program, calls, options, expected);
    } catch (const Error&) {
      if (expected.empty()) throw;
      if (expected.size() < ordinary) --ordinary;
      calls.erase(calls.begin() + std::ssize(expected));
      expected.clear();
    }
  }
  std::vector<Values> actual;
  try {
    record(new_program, calls, options, actual);
  } catch (const Error& error) {
    return {calls.size(), INFINITY, fmt::format("it did not run ({})", error.what())};
  }
  OutputCheck result{.calls = calls.size(), .outputs = expected[0].size()};
  for (size_t call = 0; call < calls.size(); ++call) {
    if (actual[call].size() != result.outputs)
      return {calls.size(), INFINITY, "it has another number of outputs"};
    for (size_t output = 0; output < result.outputs; ++output) {
      const Value& before = expected[call].at(output);
      const Value& after = actual[call][output];
      if (call == ordinary && is_finite(before) && !is_finite(after))
        return {calls.size(), INFINITY, fmt::format("output {} is not finite for zeros", output)};
      const double error = call == ordinary ? 0 : relative_error(before, after);
      if (error <= result.max_error) continue;
      result.max_error = error;
      result.place = fmt::format("output {} of call {} differs by {:.2g} of its largest value{}",
                                 output, call, error, other_shapes(calls[call], calls[0]));
    }
  }
  expected.resize(ordinary);
  for (size_t output = 0; output < result.outputs; ++output) {
    if (std::ranges::all_of(expected, [&](const Values& all) { return is_all_nan(all[output]); }))
      result.blind.push_back(output);
  }
  return result;
}

}  // namespace modelwhy
