#include "run/check.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/progress.h"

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
                            std::vector<Values> calls, const RunOptions& options) {
  std::vector<Values> expected;
  while (expected.size() != calls.size()) {
    try {
      record(old_program, calls, options, expected);
    } catch (const Error&) {
      if (expected.empty()) throw;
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
  OutputCheck result{.calls = calls.size()};
  for (size_t call = 0; call < calls.size(); ++call) {
    if (actual[call].size() != expected[call].size())
      return {calls.size(), INFINITY, "it has another number of outputs"};
    for (size_t output = 0; output < expected[call].size(); ++output) {
      const double error = relative_error(expected[call][output], actual[call][output]);
      if (error <= result.max_error) continue;
      result.max_error = error;
      result.place = fmt::format("output {} of call {} differs by {:.2g} of its largest value",
                                 output, call, error);
    }
  }
  return result;
}

}  // namespace modelwhy
