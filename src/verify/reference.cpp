#include "verify/reference.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

#include "base/progress.h"
#include "device/timeout.h"
#include "ir/elements.h"
#include "verify/exact.h"

namespace modelwhy {
namespace {

constexpr size_t kMostTimeouts = 3;

int64_t elements_in(const TrialCall& call) {
  return std::transform_reduce(call.inputs.begin(), call.inputs.end(), int64_t{0}, std::plus(),
                               std::mem_fn(&Value::elements));
}

// In fp32, only these leave the range on inputs that fp16 holds.
bool may_overflow(const Op& op, const Value& result) {
  static const std::set<std::string_view> kSteep = {"exp",  "Exp",  "expm1", "pow",
                                                    "sinh", "cosh", "prod"};
  if (!result.is_tensor() || !is_float(result.dtype) || result.quantization) return false;
  return kSteep.contains(op.type) || (result.dtype == DType::F16 && op.kind <= Kind::Resize);
}

// None if they are too many to return.
std::vector<ValueId> values_that_may_overflow(const Graph& method) {
  constexpr int64_t kMostBytes = int64_t{1} << 30;
  std::vector<ValueId> values;
  int64_t bytes = 0;
  for (const Op& op : method.ops) {
    for (const ValueId output : op.outputs) {
      if (!may_overflow(op, method[output])) continue;
      bytes += method[output].bytes();
      if (bytes > kMostBytes) return {};
      values.push_back(output);
    }
  }
  return values;
}

size_t non_finite_in(const Value& value) {
  if (!has_numbers(value)) return 0;
  return std::ranges::count_if(elements_of(value), [](double x) { return !std::isfinite(x); });
}

void add_to_noise(const Value& centre, const ErrorMeasure& measure, const Value& up,
                  const Value& down, std::vector<float>& noise) {
  if (!has_numbers(centre) || !is_comparable(centre, up) || !is_comparable(centre, down)) return;
  noise.resize(centre.elements());
  for (int64_t i = 0; i < std::ssize(noise); ++i) {
    const double a = element_at(up.dtype, up.data, i);
    const double b = element_at(down.dtype, down.data, i);
    const double middle = element_at(centre.dtype, centre.data, i);
    const bool is_smooth = is_float(centre.dtype) && std::isfinite(a) && std::isfinite(b);
    const double error = is_smooth
                             ? measure.between(middle, (a + b) / 2)
                             : std::max(measure.between(middle, a), measure.between(middle, b));
    noise[i] = std::max(noise[i], static_cast<float>(error));
  }
}

// Pixels are measurements, not counts. A sum of like terms rounds anew only with far longer steps.
Value perturbed_input(const Value& input, Perturbation perturbation, Filling::Floats floats) {
  perturbation.moves_wholes = floats == Filling::Floats::Pixels;
  if (floats == Filling::Floats::Equal) perturbation.stretch = 64;
  if (floats == Filling::Floats::LargeMean) perturbation.stretch = 16;  // a thirtieth of its spread
  return perturbed(input, perturbation);
}

}  // namespace

Reference::Reference(const Model& model, Graph graph, MethodFile program, const RunOptions& options)
    : model_(model),
      graph_(std::move(graph)),
      program_(std::move(program)),
      player_(options),
      has_states_(std::ranges::count(graph_.values, Storage::State, &Value::storage) > 0),
      coarseness_(coarseness_of_outputs(graph_)) {}

Reference::Reference(const Model& model, Graph graph, MethodFile program, const RunOptions& options,
                     std::vector<TrialCall> calls,
                     const std::function<void(const Record&, size_t, Values&)>& follow)
    : Reference(model, std::move(graph), std::move(program), options) {
  const Progress progress("Reading a prompt token by token");
  player_.load(program_);
  for (TrialCall& call : calls) {
    if (!records_.empty()) follow(records_.back(), records_.size(), call.inputs);
    record({std::move(call)});
  }
  player_.unload();
  add_measures();
}

Reference::Reference(const Model& model, Graph graph, MethodFile program, const RunOptions& options,
                     const std::optional<TrialCall>& example, Extent extent)
    : Reference(model, std::move(graph), std::move(program), options) {
  CallPlan plan(graph_, extent, shelf_);
  std::vector<TrialCall> opening = plan.opening(example);
  player_.load(program_);
  record(std::move(opening));
  if (records_.empty()) return;
  const auto smallest = std::ranges::min_element(
      records_, {}, [](const Record& record) { return elements_in(record.call); });
  record(plan.sequel(records_[0].call.inputs, smallest->call.inputs));
  player_.unload();
  add_measures();
}

void Reference::rest() const {
  shelf_.rest();
  trial_shelf_.rest();
}

const TrialCall& Reference::largest_call() const {
  return std::ranges::max_element(records_, {},
                                  [](const Record& record) { return elements_in(record.call); })
      ->call;
}

void Reference::record(std::vector<TrialCall> calls) {
  const Progress progress("Checking the outputs");
  for (TrialCall& call : calls) {
    if (timed_out_ == kMostTimeouts) return;
    if (elements_in(call) >= too_many_elements_) continue;
    progress.step(fmt::format("call {} of the old file", records_.size() + 1));
    try {
      Values outputs = shelf_.shelved(player_.run(call.inputs));
      rest();
      records_.push_back({std::move(call), std::move(outputs)});
    } catch (const Error& error) {
      if (call.role == TrialCall::Role::Given) throw;
      const bool is_late = dynamic_cast<const Timeout*>(&error) != nullptr;
      ++(is_late ? timed_out_ : refused_);
      const auto is_smaller = [&](const Record& done) {
        return elements_in(done.call) < elements_in(call);
      };
      if (is_late && std::ranges::all_of(records_, is_smaller))
        too_many_elements_ = elements_in(call);
      if (first_refusal_.empty()) first_refusal_ = error.what();
      player_.load(program_);
      for (size_t i = 0; has_states_ && i < records_.size(); ++i)
        player_.run(records_[i].call.inputs);
    }
  }
}

// Where an output is nearly nothing, as for zeros, it is judged by the size that it usually has.
// That counts only up to 1, since made-up inputs may be far from those that the model is made for.
void Reference::add_measures() {
  constexpr size_t kSampledCalls = 3;
  constexpr double kLeastEdgeSize = 1e-3;  // for an output that is never more than rounding
  for (size_t output = 0; output < coarseness_.size(); ++output) {
    std::vector<double> sizes;
    for (const Record& record : records_) {
      if (record.call.role == TrialCall::Role::Edge || sizes.size() == kSampledCalls) continue;
      if (const double size = usual_size(record.outputs.at(output)); size > 0)
        sizes.push_back(size);
      rest();
    }
    std::ranges::sort(sizes);
    const double usual = sizes.empty() ? 0 : std::min(sizes[(sizes.size() - 1) / 2], 1.0);
    for (Record& record : records_) {
      const bool is_edge = record.call.role == TrialCall::Role::Edge;
      const bool is_usual = record.call.role <= TrialCall::Role::Ordinary;
      const double least = is_edge ? std::max(usual, kLeastEdgeSize) : is_usual ? 0 : usual;
      record.measures.emplace_back(record.outputs.at(output),
                                   Leeway{.least_size = least,
                                          .bytes_round = coarseness_[output].is_rounded,
                                          .only_where_finite = is_edge});
      rest();
    }
  }
}

std::vector<Values> Reference::replay(Graph variant, const std::vector<size_t>& calls,
                                      const std::optional<Perturbation>& perturbation) {
  std::vector<Values> results(records_.size());
  TempDir scratch;
  try {
    player_.load(write_alone(model_, std::move(variant), scratch.new_path(".pte")));
    for (size_t call = 0; call <= calls.back(); ++call) {
      // A kernel may not write its result for an empty input, and what the last call left is noise.
      const bool leaves_traces =
          perturbation && call < calls.back() &&
          std::ranges::count(records_[call + 1].call.inputs, 0, &Value::elements) > 0;
      if (!has_states_ && !leaves_traces && std::ranges::count(calls, call) == 0) continue;
      Values inputs = records_[call].call.inputs;
      for (Value& input : inputs) {
        if (perturbation) input = perturbed_input(input, *perturbation, records_[call].call.floats);
      }
      results[call] = trial_shelf_.shelved(player_.run(inputs));
      rest();
    }
  } catch (const Error&) {  // then nothing is learnt of the rest, and nothing excused
  }
  player_.unload();
  return results;
}

void Reference::add_noise(const std::vector<size_t>& calls) {
  const Progress progress("Measuring the old file's own rounding");
  const auto results_of = [&](int direction) {
    const Perturbation perturbation{records_[calls[0]].rounds, direction};
    return replay(with_weights_perturbed(graph_, perturbation), calls, perturbation);
  };
  if (records_[calls[0]].rounds == 0) {
    const std::vector<Values> all = replay(graph_, calls, {});
    for (const size_t call : calls) records_[call].rewritten = all[call];
  }
  const std::vector<Values> up = results_of(1);
  const std::vector<Values> down = results_of(-1);
  for (const size_t call : calls) {
    Record& record = records_[call];
    const Values& plain = rewritten(call);
    ++record.rounds;
    record.noise.resize(record.outputs.size());
    for (size_t i = 0; i < std::min({up[call].size(), down[call].size(), plain.size()}); ++i) {
      if (is_comparable(record.outputs.at(i), plain[i]))
        add_to_noise(plain[i], record.measures[i], up[call][i], down[call][i], record.noise[i]);
    }
  }
}

const Values& Reference::rewritten(size_t call) {
  std::optional<Values>& known = records_[call].rewritten;
  return known ? *known : known.emplace(replay(graph_, {call}, {})[call]);
}

const Values& Reference::exact(size_t call) {
  std::optional<Values>& known = records_[call].exact;
  if (known) return *known;
  const Progress progress("Evaluating in double precision");
  try {
    return known.emplace(exact_results(graph_, records_[call].call.inputs));
  } catch (const Error&) {  // then nothing is excused
    return known.emplace();
  }
}

// A mask has infinities in every call, so only more of them than in the first count.
bool Reference::overflows(size_t call) {
  std::optional<bool>& known = records_[call].overflows;
  if (known) return *known;
  known = false;
  const std::vector<ValueId> taps = values_that_may_overflow(graph_);
  if (taps.empty()) return false;
  const std::vector<Values> results = replay(with_taps(graph_, taps), {0, call}, {});
  // The taps speak for the old file only if the rest of their program agrees with it.
  constexpr double kAgreement = 1e-2;
  for (size_t i = 0; i < std::min(graph_.outputs.size(), results[call].size()); ++i) {
    if (records_[call].measures[i].largest(results[call][i]) > kAgreement) return false;
  }
  for (size_t tap = graph_.outputs.size(); tap < results[call].size(); ++tap)
    known = *known || non_finite_in(results[call][tap]) > non_finite_in(results[0].at(tap));
  return *known;
}

}  // namespace modelwhy
