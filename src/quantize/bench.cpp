#include "quantize/bench.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "verify/player.h"
#include "verify/segments.h"

namespace modelwhy::quantize {
namespace {

constexpr size_t kOneHeldBackIn = 4;
constexpr int64_t kMostTappedBytes = 256 << 20;  // in one call; more take further runs

}  // namespace

SampleSplit split_samples(size_t count, bool is_stream, bool may_calibrate) {
  const bool calibrates = may_calibrate && count >= kOneHeldBackIn;
  SampleSplit split;
  for (size_t i = 0; i < count; ++i) {
    const bool is_held =
        is_stream ? i >= count - count / kOneHeldBackIn : i % kOneHeldBackIn == kOneHeldBackIn - 1;
    (is_held || !calibrates ? split.held_back : split.seen).push_back(i);
  }
  return split;
}

Bench::Bench(const Model& model, const Graph& method, Samples samples, RunOptions run)
    : model_(model),
      samples_(std::move(samples)),
      run_(std::move(run)),
      outputs_(samples_.is_whole ? method.outputs.size() : segments_of(method).outputs.size()),
      has_states_(std::ranges::count(method.values, Storage::State, &Value::storage) > 0),
      // A value in a branch that is not taken holds anything.
      split_(split_samples(
          samples_.calls.size(), has_states_,
          !samples_.are_made_up && std::ranges::count(method.ops, Kind::Jump, &Op::kind) == 0)) {}

Graph Bench::runnable(Graph form) const {
  return samples_.is_whole ? std::move(form) : segments_of(std::move(form));
}

MethodFile Bench::written(Graph runnable, TempDir& scratch) const {
  return write_alone(model_, std::move(runnable), scratch.new_path(".pte"));
}

void Bench::play(const MethodFile& program, const RunOptions& run,
                 const std::vector<size_t>& wanted, const std::function<void(Values)>& take) const {
  if (wanted.empty()) return;
  const Progress progress("Running " + program.method + " on the samples");
  Player player(run);
  within("a copy made to measure its accuracy", [&] { player.load(program); });
  for (size_t i = 0; i <= wanted.back(); ++i) {
    const bool is_wanted = std::ranges::binary_search(wanted, i);
    if (!is_wanted && !has_states_) continue;
    progress.step(fmt::format("sample {} of {}", i + 1, samples_.calls.size()));
    Values results =
        within(fmt::format("sample {}", i), [&] { return player.run(samples_.calls[i]); });
    if (is_wanted) take(std::move(results));
  }
}

void Bench::observe(const Graph& form, const std::vector<ValueId>& taps,
                    const Observer& observer) const {
  for (size_t first = 0, end = 0; first < taps.size(); first = end) {
    for (int64_t bytes = 0; end < taps.size() && bytes < kMostTappedBytes; ++end)
      bytes += form[taps[end]].bytes();
    TempDir scratch;
    const auto part = std::span(taps).subspan(first, end - first);
    play(written(with_taps(runnable(form), part), scratch), choosing_options(), observed(),
         [&](const Values& results) {
           for (size_t i = 0; i < part.size(); ++i) observer(part[i], results.at(outputs_ + i));
         });
  }
}

Calls Bench::probes(size_t most) const {
  const size_t count = std::min(most, observed().size());
  Calls calls;
  for (size_t i = 0; i < count; ++i)
    calls.push_back(samples_.calls[observed()[has_states_ ? i : i * observed().size() / count]]);
  return calls;
}

Calls Bench::outputs_of(const MethodFile& program) const {
  Calls outputs;
  play(program, run_, split_.held_back,
       [&](Values results) { outputs.push_back(std::move(results)); });
  return outputs;
}

Calls Bench::judged_outputs(const Graph& form) const {
  TempDir scratch;
  return outputs_of(written(runnable(form), scratch));
}

Calls Bench::judged_outputs(const Model& file, const Graph& method) const {
  if (!samples_.is_whole) return judged_outputs(method);
  return outputs_of({file.path, file.data_paths, method.name});
}

}  // namespace modelwhy::quantize
