#include "tasks/fix_candidate.h"

#include <algorithm>
#include <filesystem>

#include "backends/other_backend.h"
#include "base/error.h"
#include "cost/executorch_time.h"
#include "formats/executorch/reader.h"
#include "formats/executorch/release.h"
#include "formats/executorch/writer.h"
#include "passes/decoders.h"
#include "passes/memory.h"
#include "passes/pass.h"
#include "passes/simplify/constant_choice.h"
#include "size/memory.h"
#include "tasks/fix_memory.h"

namespace modelwhy {
namespace {

// Folding leaves a fifth of the growth that is allowed to other passes and to XNNPACK's graphs.
constexpr int64_t kGrowthReserve = 5;
// Predictions were this far off for tiny models.
constexpr int64_t kUnpredictedBytes = 1'000'000;

size_t layers_with_computed_weights(const Graph& graph) {
  const Dataflow flow(graph);
  return std::ranges::count_if(graph.ops, [&](const Op& op) {
    if (op.kind != Kind::Convolution && op.kind != Kind::Linear && op.kind != Kind::MatMul)
      return false;
    const ValueId weight = op.is_xnnpack() ? op.inputs.at(1) : op.input("weight");
    return weight != kNoValue && flow.is_input_independent(weight) &&
           graph[weight].dtype == DType::F32 && !graph[flow.root(weight)].is_constant();
  });
}

}  // namespace

int64_t predicted_peak(const Model& model, size_t method) {
  try {
    return size::memory_of_method(model, model.methods[method], nullptr).total_bytes();
  } catch (const Error&) {
    return 0;  // too large to count, and so to run, which the check will say
  }
}

bool Candidate::has_unseen_gain(size_t method) const {
  return !chosen[method].empty() ||
         std::ranges::any_of(passes[method], [](const passes::PassResult& pass) {
           return pass.name == passes::kPadding.info.name ||
                  pass.name == passes::kFilledCache.name || pass.name == passes::kPrefill.name;
         });
}

std::vector<passes::PassResult> Candidate::all_passes() const {
  std::vector<passes::PassResult> all;
  for (const passes::PassInfo& pass : passes::all_passes()) {
    const std::string name(pass.name);
    for (const std::vector<passes::PassResult>& results : passes) {
      const auto result = std::ranges::find(results, name, &passes::PassResult::name);
      if (result == results.end()) continue;
      if (all.empty() || all.back().name != name) all.push_back({name, result->description});
      all.back().count += result->count;
    }
  }
  return all;
}

CandidateWriter::CandidateWriter(const Model& old_model, const ModelOptions& model_options,
                                 const FixOptions& options)
    : old_model_(old_model),
      options_(options),
      run_(model_options.run.here()),
      source_(old_model),
      pass_options_(options.passes),
      target_(load_target(model_options.target)),
      old_bytes_(static_cast<int64_t>(old_model.file_bytes)),
      plans_(old_model.methods.size()),
      latest_(old_model.methods.size()) {
  if (options.passes.embed_data) {
    for (const std::string& path : old_model.data_paths)
      old_bytes_ += static_cast<int64_t>(std::filesystem::file_size(path));
  }
  passes::prepare(source_, pass_options_);
  pass_options_.evaluate = [run = run_](Graph graph) { return results_of(std::move(graph), run); };
  pass_options_.runtime_minor =
      std::max(pass_options_.runtime_minor, executorch::xnnpack_release(old_model));
  pass_options_.allow_xnnpack =
      options.allow_backends || executorch::other_backend(old_model).empty();
}

size_t CandidateWriter::unstored_weights() const {
  size_t layers = 0;
  for (const Simplified& method : latest_) layers += method.unstored_weights;
  return layers;
}

void CandidateWriter::add_refusals(Repair& repair) const {
  constexpr double kLeastShare = 0.05;
  for (size_t i = 0; i < first_ledgers_.size(); ++i) {
    const passes::Ledger& ledger = first_ledgers_[i];
    const Graph& graph = old_model_.methods[i];
    std::ranges::move(
        passes::costly_refusals(graph, ledger.refusals, predicted_times(graph), kLeastShare),
        std::back_inserter(repair.declined));
    repair.faults.insert(ledger.faults.begin(), ledger.faults.end());
  }
}

int64_t CandidateWriter::most_bytes() const {
  return old_bytes_ + passes::kFileGrowth.or_more(options_.max_growth).of(old_bytes_);
}

int64_t CandidateWriter::spare_memory(int64_t old_peak) const {
  return (options_.passes.allow_methods ? passes::kPrefillPeakGrowth : passes::kPeakGrowth)
      .or_more(options_.max_growth)
      .of(old_peak);
}

int64_t CandidateWriter::predicted_excess(const Candidate& candidate, size_t method) const {
  if (options_.max_memory)
    return size::peak_of_all_methods(candidate.model) + size::caller_bytes(old_model_) -
           *options_.max_memory;
  const int64_t before = predicted_peak(old_model_, method);
  return predicted_peak(candidate.model, method) + kUnpredictedBytes - before -
         spare_memory(before);
}

bool CandidateWriter::correct_prediction(const Candidate& candidate, size_t method,
                                         int64_t excess) {
  constexpr int64_t kMargin = 2;  // what the allocator keeps changes with the file
  const int64_t predicted = predicted_excess(candidate, method);
  return predicted <= 0 && unpredicted_.emplace(method, kMargin * excess - predicted).second;
}

const CandidateWriter::Simplified& CandidateWriter::simplified(size_t method,
                                                               const passes::Skip& skip) {
  Simplified& latest = latest_[method];
  if (latest.skip == skip) return latest;
  latest = {};
  Graph graph = source_.methods[method];
  passes::Options options = pass_options_;
  options.skip = skip;
  options.plan = plans_[method];
  const int64_t growth = most_bytes() - old_bytes_;
  options.most_constant_bytes = passes::constant_bytes(graph) + growth - growth / kGrowthReserve;
  passes::Outcome outcome = passes::simplify(graph, options);
  const bool has_folded = !skip.has("constants");
  // Passes widen some fp16 weights on each call by choice, which were not fp32 before.
  const size_t unstored = has_folded
                              ? std::min(layers_with_computed_weights(graph),
                                         layers_with_computed_weights(source_.methods[method]))
                              : 0;
  return latest = {skip, std::move(graph), std::move(outcome), unstored};
}

void CandidateWriter::set_plan(size_t method, passes::Plan plan) {
  if (plan != plans_[method]) latest_[method] = {};
  plans_[method] = std::move(plan);
}

std::vector<OpId> CandidateWriter::sites_of(const std::string& pass, size_t method,
                                            const passes::Skip& skip) {
  const auto& rewritten = ledger_of(method, skip).rewritten;
  const auto found = rewritten.find(pass);
  if (found == rewritten.end()) return {};
  return {found->second.begin(), found->second.end()};
}

Model CandidateWriter::written(std::vector<Graph> methods) {
  Model model{
      .path = source_.path, .methods = std::move(methods), .named_data = source_.named_data};
  if (!path_.empty()) std::filesystem::remove(path_);
  path_ = scratch_.new_path(".pte");
  within(old_model_.path, [&] { executorch::write_pte(std::move(model), path_); });
  return within(old_model_.path + ": its repair cannot be read back", [&] {
    return executorch::read_pte(
        path_, Bytes::map_file(path_),
        options_.passes.embed_data ? std::vector<std::string>() : old_model_.data_paths);
  });
}

Candidate CandidateWriter::write(const Skips& skips) {
  std::vector<Graph> methods;
  methods.reserve(skips.size());
  for (size_t i = 0; i < skips.size(); ++i)
    methods.push_back(within(old_model_.path, [&] { return graph_of(i, skips[i]); }));
  return write(skips, std::move(methods));
}

Candidate CandidateWriter::write(const Skips& skips, std::vector<Graph> methods) {
  Candidate candidate;
  for (size_t i = 0; i < skips.size(); ++i) {
    candidate.passes.push_back(simplified(i, skips[i]).outcome.passes);
    candidate.chosen.push_back(latest_[i].outcome.ledger.chosen);
  }
  if (first_ledgers_.empty()) {
    for (const Simplified& method : latest_) first_ledgers_.push_back(method.outcome.ledger);
  }
  within(old_model_.path, [&] { repair_decoders(candidate, methods, skips); });
  candidate.model = written(methods);
  within(old_model_.path, [&] { save_memory(candidate, methods, skips); });
  return candidate;
}

void CandidateWriter::repair_decoders(Candidate& candidate, std::vector<Graph>& methods,
                                      const Skips& skips) const {
  passes::Options options = pass_options_;
  options.linked_kernels = llm::linked_kernels_of(old_model_);
  Model model{.methods = std::move(methods)};
  llm::DecoderRepairs repairs = llm::repair_decoders(model, skips, options, run_);
  methods = std::move(model.methods);
  for (size_t i = 0; i < skips.size(); ++i)
    std::ranges::move(repairs.passes[i], std::back_inserter(candidate.passes[i]));
  candidate.prefills = std::move(repairs.prefills);
  candidate.notes = std::move(repairs.notes);
}

void CandidateWriter::save_memory(Candidate& candidate, const std::vector<Graph>& methods,
                                  Skips skips) {
  const size_t old_methods = skips.size();
  skips.resize(methods.size(), {.passes = {"all"}});
  for (passes::Skip& skip : skips) {
    if (!may_add_xnnpack()) skip.passes.emplace(passes::kBands.name);
  }
  if (!options_.max_memory && predicted_peak(candidate.model, 0) == 0) return;
  MemorySaver saver(candidate.model, methods, skips, target_);
  const auto rewrite = [&] { candidate.model = written(saver.methods()); };
  if (!options_.max_memory ||
      (working_limit_ == INT64_MAX && predicted_excess(candidate, 0) <= 0)) {
    for (size_t i = 0; i < old_methods; ++i)
      saver.save_cheaply(
          i, predicted_excess(candidate, i) + (unpredicted_.contains(i) ? unpredicted_.at(i) : 0));
    if (saver.has_changes()) rewrite();
    if (options_.max_memory) last_estimate_ = size::peak_of_all_methods(candidate.model);
  } else {
    // An estimate knows nothing of the gaps in a plan, which the written file shows.
    for (int64_t limit =
             std::min(working_limit_, *options_.max_memory - size::caller_bytes(old_model_));
         ;) {
      last_estimate_ = saver.fit_all(limit);
      rewrite();
      candidate.is_least = last_estimate_ > limit;
      const int64_t excess = predicted_excess(candidate, 0);
      if (excess <= 0 || candidate.is_least) break;
      limit = last_estimate_ - excess;
    }
  }
  for (size_t i = 0; i < old_methods; ++i)
    std::ranges::move(saver.passes_of(i), std::back_inserter(candidate.passes[i]));
  candidate.bands = saver.banded_runs();
  candidate.slowdown = saver.predicted_slowdown();
}

}  // namespace modelwhy
