#include "tasks/fix_samples.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "device/input_maker.h"
#include "device/method_inputs.h"
#include "evaluate/error.h"
#include "ir/dataflow.h"
#include "ir/elements.h"
#include "tasks/profile.h"
#include "verify/player.h"
#include "verify/segments.h"

namespace modelwhy {
namespace {

constexpr size_t kMadeUpSamples = 8;

void require_no_nans(const std::string& path, const Calls& samples) {
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    for (size_t input = 0; input < samples[sample].size(); ++input) {
      const Value& array = samples[sample][input];
      if (has_numbers(array) && is_float(array.dtype) &&
          std::ranges::any_of(elements_of(array), [](double x) { return std::isnan(x); }))
        fail("{}: input {} of sample {} holds a NaN", path, input, sample);
    }
  }
}

bool takes_all(const MethodFile& program, const RunOptions& run, const Calls& calls) {
  try {
    Player player(run);
    player.load(program);
    for (const Values& call : calls) player.run(call);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Whether integers that are computed from the input say where a cache is written.
bool is_position(const Graph& graph, const Dataflow& flow, ValueId input) {
  std::vector<bool> follows(graph.values.size());
  follows[input] = graph[input].dtype == DType::I64 || graph[input].dtype == DType::I32;
  for (const Op& op : graph.ops) {
    if (std::ranges::none_of(op.inputs, [&](ValueId value) { return follows[value]; })) continue;
    if (op.kind == Kind::Scatter && is_float(graph[op.operand()].dtype) &&
        graph[flow.root(op.operand())].storage == Storage::State)
      return true;
    for (const ValueId output : op.outputs)
      follows[output] = graph[output].dtype == graph[input].dtype;
  }
  return false;
}

// A decoder that reads an empty cache is far more fragile than in use, so it is filled from the
// start.
void count_positions(const Graph& graph, Calls& calls) {
  const Dataflow flow(graph);
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    if (!graph[graph.inputs[input]].is_tensor() || !is_position(graph, flow, graph.inputs[input]))
      continue;
    double next = 0;
    for (Values& call : calls) {
      std::vector<double> positions(call[input].elements());
      for (double& position : positions) position = next++;
      call[input].data = encode_elements(call[input].dtype, positions);
    }
  }
}

// At the sizes of a call that the method is known to take.
Calls calls_like(const Graph& graph, const Values& accepted, const Calls& lent) {
  constexpr double kSomeOff = 0.3;
  std::vector<Ints> shapes;
  for (const Value& input : accepted) shapes.push_back(input.shape);
  InputMaker maker(graph, 3);
  Calls calls;
  for (size_t i = 0; i < kMadeUpSamples; ++i) {
    for (Value& input :
         calls.emplace_back(maker.make(shapes, {.off = i % 2 == 0 ? 0 : kSomeOff}))) {
      for (const Value& output : lent.empty() ? Values() : lent[i % lent.size()]) {
        if (is_float(input.dtype) && input.rank() > 1 && input.same_type(output))
          input.data = output.data;
      }
    }
  }
  count_positions(graph, calls);
  return calls;
}

}  // namespace

std::vector<Calls> given_samples(const Model& model, const ModelOptions& options) {
  InputShare share = share_among_methods(model, options.inputs, options.method);
  std::vector<Calls> given;
  for (const Graph& method : model.methods) {
    const InputOptions own = share.of(method.name);
    require_no_nans(
        own.npz_path,
        given.emplace_back(own.has_arrays() ? sized_samples(model, method, own) : Calls()));
  }
  return given;
}

std::vector<std::unique_ptr<quantize::Bench>> benches_for(
    const Model& model, const ModelOptions& options, const std::vector<Graph>& methods,
    const std::vector<bool>& wanted, std::vector<Calls> given, RepairVerifier& check) {
  std::vector<std::unique_ptr<quantize::Bench>> benches(methods.size());
  for (size_t i = 0; i < methods.size(); ++i) {
    if (!wanted[i] || given[i].empty()) continue;
    const Graph& old = model.methods[i];
    RunOptions run = options.run;
    if (!foreign_ops(old).empty()) {
      run = run_options_for(old, options);
      if (draws_random_numbers(old) || !takes_all(program_of(model, old), run, {given[i][0]}))
        continue;
    }
    benches[i] = std::make_unique<quantize::Bench>(model, methods[i],
                                                   quantize::Samples{std::move(given[i])}, run);
  }
  std::optional<Calls> lent;
  const auto lender =
      std::ranges::find_if(benches, [](const auto& bench) { return bench != nullptr; });
  for (size_t i = 0; i < methods.size(); ++i) {
    const std::optional<Values> accepted =
        wanted[i] && !benches[i] ? check.inputs_of(i) : std::nullopt;
    if (!accepted) continue;
    if (!lent)
      lent = lender == benches.end() ? Calls()
                                     : (*lender)->judged_outputs(methods[lender - benches.begin()]);
    quantize::Samples samples{.are_made_up = true, .is_whole = foreign_ops(methods[i]).empty()};
    const Graph runnable = segments_of(methods[i]);
    samples.calls = calls_like(runnable, *accepted, *lent);
    TempDir scratch;
    if (!takes_all(write_alone(model, runnable, scratch.new_path(".pte")), options.run,
                   samples.calls))
      samples.calls = {*accepted};
    benches[i] =
        std::make_unique<quantize::Bench>(model, methods[i], std::move(samples), options.run);
  }
  return benches;
}

}  // namespace modelwhy
