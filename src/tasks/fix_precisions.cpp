#include "tasks/fix_precisions.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "passes/lossy.h"
#include "passes/pass.h"
#include "quantize/harm.h"
#include "quantize/limits.h"
#include "tasks/op_rows.h"

namespace modelwhy {
namespace {

using quantize::Precision;

const passes::PassInfo& pass_for(Precision precision) {
  const std::string_view name =
      name_of(precision == Precision::StaticInt8 ? Precision::Int8 : precision);
  return *std::ranges::find(passes::kLossyPasses, name, &passes::PassInfo::name);
}

// A static layer and one in fp16 gain through their neighbours, or on another processor.
quantize::Prices without_losses(quantize::Prices prices) {
  if (prices.contains(Precision::Int8) &&
      prices.at(Precision::Int8).cost >= prices.at(Precision::Float).cost)
    prices.erase(Precision::Int8);
  return prices;
}

bool is_narrow(const quantize::Assignment& assignment) {
  return std::ranges::any_of(assignment, [](Precision one) { return one != Precision::Float; });
}

bool is_used_by(const quantize::Layer& layer, size_t method) {
  return std::ranges::count(layer.uses, method, &quantize::Use::method) > 0;
}

}  // namespace

PrecisionChooser::PrecisionChooser(const Model& old_model, const ModelOptions& model_options,
                                   const FixOptions& options, const quantize::Allowed& allowed,
                                   std::vector<Graph> exact, std::vector<Calls> given,
                                   RepairVerifier& check)
    : old_model_(old_model),
      model_options_(model_options),
      options_(options),
      allowed_(allowed),
      defaults_(quantize::default_limits(allowed)),
      expected_(exact.size()),
      meanings_(exact.size()) {
  std::vector<bool> has_layers;
  has_layers.reserve(exact.size());
  for (const Graph& graph : exact) has_layers.push_back(quantize::has_layers(graph));
  benches_ = benches_for(old_model, model_options, exact, has_layers, std::move(given), check);
  std::vector<const quantize::Bench*> benches;

  for (size_t i = 0; i < exact.size(); ++i) {
    const quantize::Bench* bench = benches.emplace_back(benches_[i].get());
    if (bench == nullptr) continue;
    expected_[i] = bench->judged_outputs(exact[i]);
    meanings_[i] = meanings_of_outputs(bench->runnable(exact[i]));
  }
  if (std::ranges::any_of(benches, [](const auto* bench) { return bench != nullptr; }))
    assume_scores_for(options.accuracy, expected_, meanings_);
  quantizer_.emplace(std::move(exact), benches, allowed);
  prices_ = quantize::prices_of(*quantizer_, benches.size(), load_target(model_options.target));
  std::ranges::transform(prices_, std::back_inserter(choices_), without_losses);
  apply_pins();
  std::vector<quantize::Judge> judges;
  for (size_t i = 0; i < benches.size(); ++i) {
    if (benches[i] != nullptr) judges.push_back(judge_of(i));
  }
  const auto settled = [&](quantize::Assignment assignment) {
    return quantizer_->settled(std::move(assignment));
  };
  decision_ = quantize::search_precisions(judges, choices_, settled, options.accuracy.empty());
}

// Made-up inputs are not worth a study, unless they fail.
quantize::Judge PrecisionChooser::judge_of(size_t method) {
  const quantize::Bench& bench = *benches_[method];
  quantize::Judge judge{.studies_all = !bench.is_made_up()};
  for (size_t i = 0; i < quantizer_->layers().size(); ++i) {
    if (is_used_by(quantizer_->layers()[i], method)) judge.layers.push_back(i);
  }
  judge.excess = [this, method, &bench](const quantize::Assignment& assignment) {
    const Calls outputs = bench.judged_outputs(quantizer_->build(method, assignment));
    return quantize::excess_of(accuracy_for(method, outputs), options_.accuracy, defaults_);
  };
  // A second precision is tried on the samples of the first, so that the two compare.
  judge.harms = [this, method, &bench,
                 probes = size_t{0}](const std::vector<quantize::Switch>& switches) mutable {
    if (probes == 0)
      probes = quantize::affordable_probes(quantizer_->method(method), bench, switches.size());
    return quantize::harm_of(*quantizer_, method, bench, switches, probes);
  };
  return judge;
}

void PrecisionChooser::apply_pins() {
  const std::vector<quantize::Layer>& layers = quantizer_->layers();
  is_pinned_.resize(layers.size());
  for (const Pin& pin : options_.pins) {
    if (pin.method.empty() && pin.last >= layers.size())
      fail("--pin {}: it has {}, numbered from 0", pin.text, count_of(layers.size(), "layer"));
    for (size_t i = 0; i < layers.size(); ++i) {
      const bool is_meant = pin.method.empty()
                                ? i >= pin.first && i <= pin.last
                                : is_used_by(layers[i], old_model_.method_index(pin.method));
      if (!is_meant) continue;
      if (pin.method.empty() && pin.first == pin.last && !layers[i].may_be(pin.precision)) {
        std::vector<std::string> names;
        for (const Precision precision : layers[i].ladder) names.emplace_back(name_of(precision));
        fail("--pin {}: with these flags, that layer can only be {}", pin.text,
             join(names, " or "));
      }
      choices_[i] = {*prices_[i].lower_bound(pin.precision)};
      is_pinned_[i] = true;
    }
  }
  // A static layer that ends up alone takes its next precision.
  for (size_t i = 0; i < layers.size(); ++i) {
    if (choices_[i].contains(Precision::StaticInt8) && !is_pinned_[i])
      choices_[i].insert(*prices_[i].upper_bound(Precision::StaticInt8));
  }
}

std::vector<Accuracy> PrecisionChooser::accuracy_for(size_t method, const Calls& outputs) {
  return accuracy_of(old_model_.methods[method].name, meanings_[method], expected_[method], outputs,
                     benches_[method]->is_made_up() ? UserMetric() : model_options_.metric);
}

bool PrecisionChooser::had_choice() const {
  quantize::Assignment coarsest;
  for (const quantize::Prices& one : choices_) coarsest.push_back(one.begin()->first);
  return is_narrow(quantizer_->settled(coarsest));
}

bool PrecisionChooser::is_lossy() const { return is_narrow(decision_.assignment); }

Graph PrecisionChooser::method(size_t index) const {
  Graph graph = quantizer_->build(index, decision_.assignment);
  passes::run_passes(graph, {.skip = {options_.passes.skip.passes}},
                     std::array{std::string(passes::kInt8Stems.info.name)});
  return graph;
}

std::vector<passes::PassResult> PrecisionChooser::passes(size_t method) const {
  std::vector<passes::PassResult> results;
  for (const passes::PassInfo& pass : passes::kLossyPasses) {
    size_t count = 0;
    for (size_t i = 0; i < decision_.assignment.size(); ++i) {
      const Precision precision = decision_.assignment[i];
      if (precision != Precision::Float && pass_for(precision).name == pass.name &&
          quantizer_->layers()[i].uses[0].method == method)
        ++count;
    }
    if (count > 0)
      results.push_back({std::string(pass.name), std::string(pass.description), count});
  }
  return results;
}

std::vector<std::string> PrecisionChooser::notes() const {
  std::vector<std::string> notes;
  size_t uncalibrated = 0;
  bool has_half_filters = false;
  for (size_t i = 0; i < decision_.assignment.size(); ++i) {
    const quantize::Use& use = quantizer_->layers()[i].uses[0];
    if (use.op.kind != Kind::Convolution || !benches_[use.method]) continue;
    if (benches_[use.method]->calibration_count() == 0 &&
        quantize::suits_static_ranges(quantizer_->method(use.method), use))
      ++uncalibrated;
    has_half_filters = has_half_filters || decision_.assignment[i] == Precision::Fp16;
  }
  std::vector<std::string> lacking;
  for (size_t i = 0; i < benches_.size(); ++i) {
    if (benches_[i] && benches_[i]->calibration_count() == 0)
      lacking.push_back(printable(quantizer_->method(i).name));
  }
  if (!lacking.empty() && (allowed_.int8 || allowed_.int4)) {
    notes.push_back(
        fmt::format("With 4 or more samples{} in --inputs, {}outliers would be evened out and "
                    "weights rounded for less error.",
                    benches_.size() > 1 ? " for " + join(lacking, ", ") : "",
                    allowed_.int8 && uncalibrated > 0
                        ? count_of(uncalibrated, "convolution") +
                              " could stay in int8 from one to the next, which is faster; and "
                        : ""));
  }
  const auto has = [&](Precision precision) {
    return std::ranges::count(decision_.assignment, precision) > 0;
  };
  if (has(Precision::Fp16))
    notes.emplace_back(
        "fp16 gains only on cores that compute in it, such as Arm's from the Cortex-A55 on. Those "
        "also sum in fp16, so "
        "their error may be larger than here.");
  if (has_half_filters && allowed_.runtime_minor < quantize::kFirstWithHalfFilters)
    notes.emplace_back("Filters are stored in fp32 for older runtimes; --runtime 1.5 halves them.");
  if (has(Precision::Fp16) || has(Precision::Fp16Weights))
    notes.emplace_back(
        "On a core without fp16, such as a Cortex-A53, ExecuTorch 1.6 crashes on fp16 weights if "
        "its weight cache is on, as in its Android build.");
  return notes;
}

Precisions::Layer PrecisionChooser::describe(size_t index) const {
  const quantize::Layer& layer = quantizer_->layers()[index];
  const quantize::Use& use = layer.uses[0];
  const Graph& old = old_model_.methods[use.method];

  const Precision precision = decision_.assignment[index];
  const auto& [coarsest, price] = *choices_[index].begin();
  const quantize::Price& whole = prices_[index].at(Precision::Float);
  const std::optional<double> harm = decision_.harms[index];
  return {.method = old.name,
          .op = row_name(old, use.op.origin),
          .description = layer.describe(),
          .precision = precision,
          .coarsest = coarsest,
          .is_pinned = is_pinned_[index],
          .snr_db = harm ? std::optional(decibels_of(*harm)) : std::nullopt,
          .saved_ms = whole.ms - price.ms,
          .saved_bytes = whole.bytes - price.bytes};
}

std::optional<Precisions> PrecisionChooser::judge(const Model& file) {
  Precisions result{.limits = options_.accuracy, .defaults = defaults_};
  for (size_t i = 0; i < benches_.size(); ++i) {
    if (!benches_[i]) continue;
    const quantize::Bench& bench = *benches_[i];
    const std::vector<Accuracy> outputs =
        accuracy_for(i, bench.judged_outputs(file, file.methods[i]));
    if (quantize::excess_of(outputs, options_.accuracy, defaults_) > 1) return {};
    result.outputs.insert(result.outputs.end(), outputs.begin(), outputs.end());
    result.methods.push_back({file.methods[i].name, bench.is_made_up(), bench.calibration_count(),
                              bench.judged_count()});
  }
  for (size_t i = 0; i < decision_.assignment.size(); ++i) result.layers.push_back(describe(i));
  return result;
}

}  // namespace modelwhy
