#include "tasks/coreml_compression.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "evaluate/meaning.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "passes/coreml/price.h"
#include "quantize/bench.h"
#include "quantize/limits.h"
#include "tasks/coreml_explain.h"

namespace modelwhy {
namespace {

using quantize::Assignment;
using quantize::Precision;

constexpr size_t kMadeUpSamples = 2;
// Of the runs that try each weight alone, where nothing fails: about 15 seconds.
constexpr double kMostStudiedFlops = 3e11;

// The calls of one function. With a state they are one stream, which starts at zero.
class FunctionBench {
 public:
  FunctionBench(const coreml::Function& function, const Calls& given) : is_made_up(given.empty()) {
    const Graph& graph = function.graph;
    std::ranges::copy_if(graph.inputs, std::back_inserter(states_),
                         [&](ValueId id) { return graph[id].storage == Storage::State; });
    const size_t count = is_made_up ? kMadeUpSamples : given.size();
    split = quantize::split_samples(count, !states_.empty(), !is_made_up);
    for (size_t i = 0; i < count; ++i) {
      calls_.push_back(coreml::with_made_up_inputs(
          function, is_made_up ? coreml::Tensors() : coreml::inputs_in(graph, given[i]), i));
    }
  }

  Calls outputs_of(const Graph& graph, const std::vector<size_t>& wanted,
                   const coreml::Watcher& watch = {}) const {
    const Progress progress("Running " + graph.name + " on the samples");
    Values states;
    states.reserve(states_.size());
    for (const ValueId id : states_) states.push_back(coreml::random_tensor(graph[id], 0, 0, 0));
    Calls outputs;
    for (size_t i = 0; !wanted.empty() && i <= wanted.back(); ++i) {
      const bool is_wanted = std::ranges::binary_search(wanted, i);
      if (!is_wanted && states.empty()) continue;
      progress.step(fmt::format("sample {} of {}", i + 1, calls_.size()));
      coreml::Tensors inputs = calls_[i];
      for (size_t k = 0; k < states.size(); ++k) inputs[states_[k]] = states[k];
      Values results = coreml::run_function(graph, inputs, coreml::Gaps::Fail,
                                            is_wanted ? watch : coreml::Watcher());
      states.assign(results.begin() + std::ssize(graph.outputs), results.end());
      results.resize(graph.outputs.size());
      if (is_wanted) outputs.push_back(std::move(results));
    }
    return outputs;
  }

  bool is_made_up;
  quantize::SampleSplit split;

 private:
  std::vector<ValueId> states_;
  std::vector<coreml::Tensors> calls_;
};

int64_t bytes_at(const Value& weight, Precision precision) {
  return precision == Precision::Float ? weight.bytes()
                                       : weight.elements() / (precision == Precision::Int4 ? 2 : 1);
}

}  // namespace

Compressor::Compressor(const ModelOptions& model_options, const FixOptions& options,
                       std::map<std::string, Calls> samples)
    : model_options_(model_options),
      options_(options),
      allowed_(options.lossy),
      samples_(std::move(samples)),
      result_{.limits = options.accuracy, .defaults = quantize::default_limits(options.lossy)} {
  allowed_.int4 &= !options.passes.skip.has("int4");
}

// Only bytes have a price: what a chip gains in time is not known.
std::vector<quantize::Prices> Compressor::options_for(const coreml::Function& function,
                                                      const quantize::PackageWeights& weights) {
  double least_bytes = 1;
  for (const auto& weight : weights.weights())
    least_bytes += static_cast<double>(bytes_at(function.graph[weight.id], weight.ladder[0]));
  std::vector<quantize::Prices> options;
  for (const auto& weight : weights.weights()) {
    const Value& value = function.graph[weight.id];
    quantize::Prices& prices = options.emplace_back();
    for (const Precision precision : weight.ladder)
      prices[precision] = {0, bytes_at(value, precision),
                           static_cast<double>(bytes_at(value, precision)) / least_bytes};
    if (const auto earlier = settled_.find(value.data.data()); earlier != settled_.end())
      prices.erase(prices.begin(), prices.lower_bound(earlier->second));
    const size_t number = result_.layers.size();
    Precisions::Layer& layer = result_.layers.emplace_back(
        Precisions::Layer{function.graph.name, weight.op, weight.description});
    for (const Pin& pin : options_.pins) {
      if (pin.method.empty() ? number < pin.first || number > pin.last
                             : pin.method != function.graph.name)
        continue;
      prices = {*prices.lower_bound(pin.precision)};
      layer.is_pinned = true;
    }
    layer.coarsest = prices.begin()->first;
    layer.saved_bytes = value.bytes() - prices.begin()->second.bytes;
  }
  return options;
}

size_t Compressor::compress(coreml::Function& function) {
  quantize::PackageWeights weights(function, allowed_, shared_);
  const size_t count = weights.weights().size();
  if (count == 0) return 0;
  const Graph& graph = function.graph;
  const FunctionBench bench(function, samples_[graph.name]);
  const Calls expected =
      within("its weights cannot be compressed, since their harm cannot be measured",
             [&] { return bench.outputs_of(graph, bench.split.held_back); });
  if (!bench.split.seen.empty())
    bench.outputs_of(graph, bench.split.seen, weights.watcher(bench.split.seen.size()));
  std::vector<Meaning> meanings = meanings_of_outputs(graph);
  assume_scores_for(options_.accuracy, {&expected, 1}, {&meanings, 1});

  std::map<Assignment, std::vector<Accuracy>> judged;
  const auto accuracy_at = [&](const Assignment& assignment) {
    if (!judged.contains(assignment)) {
      judged[assignment] =
          accuracy_of(graph.name, meanings, expected,
                      bench.outputs_of(weights.build(assignment).graph, bench.split.held_back),
                      bench.is_made_up ? UserMetric() : model_options_.metric);
    }
    return judged.at(assignment);
  };
  const double flops =
      coreml::price_of(function, chip_for(model_options_), coreml::kAllDevices).flops;
  quantize::Judge judge{.studies_all = !bench.is_made_up &&
                                       flops * static_cast<double>(count) < kMostStudiedFlops};
  for (size_t i = 0; i < count; ++i) judge.layers.push_back(i);
  judge.excess = [&](const Assignment& assignment) {
    return quantize::excess_of(accuracy_at(assignment), options_.accuracy, result_.defaults);
  };
  judge.harms = [&](const std::vector<quantize::Switch>& switches) {
    const Progress progress("Measuring each layer's harm");
    const Calls exact = bench.outputs_of(graph, {0});
    std::vector<double> harms;
    for (const auto& [layer, precision] : switches) {
      Assignment alone(count, Precision::Float);
      alone[layer] = precision;
      harms.push_back(
          noise_between(meanings, exact, bench.outputs_of(weights.build(alone).graph, {0})));
    }
    return harms;
  };
  const size_t first = result_.layers.size();
  const quantize::Decision decision = quantize::search_precisions(
      {judge}, options_for(function, weights), std::identity(), options_.accuracy.empty());
  if (judge.excess(decision.assignment) > 1)
    fail("with the layers that --pin names, the outputs of {} are past the tolerance", graph.name);

  std::ranges::copy(accuracy_at(decision.assignment), std::back_inserter(result_.outputs));
  result_.methods.push_back(
      {graph.name, bench.is_made_up, bench.split.seen.size(), bench.split.held_back.size()});
  for (size_t i = 0; i < count; ++i) {
    Precisions::Layer& layer = result_.layers[first + i];
    settled_[graph[weights.weights()[i].id].data.data()] = layer.precision = decision.assignment[i];
    if (const std::optional<double> harm = decision.harms[i]) layer.snr_db = decibels_of(*harm);
  }
  function = weights.build(decision.assignment);
  return count - std::ranges::count(decision.assignment, Precision::Float);
}

void Compressor::report(Repair& repair) const {
  for (const Pin& pin : options_.pins) {
    if (pin.method.empty() && pin.last >= result_.layers.size())
      fail("--pin {}: it has {}, numbered from 0", pin.text,
           count_of(result_.layers.size(), "layer"));
    if (!pin.method.empty() && !samples_.contains(pin.method))
      fail("--pin {}: it has no such function", pin.text);
  }
  for (const Precision precision : {Precision::Int4, Precision::Int8}) {
    const std::string name(name_of(precision));
    if (const size_t count =
            std::ranges::count(result_.layers, precision, &Precisions::Layer::precision);
        count > 0) {
      repair.passes.push_back({name, "weights stored in " + name, count});
      repair.precisions = result_;
    }
  }
  if (result_.layers.empty()) {
    repair.notes.emplace_back(
        "No weight could be compressed. None can that is small, compressed already, or in a "
        "package for iOS 15.");
  } else if (!repair.precisions) {
    repair.left_out.push_back({allowed_.int4 ? "int4" : "int8", "", "check",
                               "even one layer takes the outputs past the tolerance"});
  } else if (allowed_.int4 && std::ranges::count(result_.layers, Precision::Int4,
                                                 &Precisions::Layer::coarsest) == 0) {
    repair.notes.emplace_back("4-bit weights need a package for iOS 18.");
  }
}

}  // namespace modelwhy
