#include "passes/pipeline.h"

#include <algorithm>

#include "base/error.h"
#include "base/progress.h"
#include "evaluate/estimate.h"
#include "passes/decoders.h"
#include "passes/lossy.h"
#include "passes/memory.h"
#include "passes/pass.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr const Pass* kSchedule[] = {
#define RUN(pass) &(pass),
#include "passes/schedule.inc"
#undef RUN
};

bool is_wanted(const Pass& pass, const Options& options) {
  if (pass.asked_by != nullptr && !(options.*pass.asked_by)) return false;
  if (pass.gains_little && options.keep_rounding) return false;
  return pass.is_required || !options.skip.has(pass.info.name);
}

class Driver {
 public:
  Driver(Graph& graph, Options options) : graph_(graph), options_(std::move(options)) {
    // A quantizer turns a change in a last bit into a whole step, and later layers amplify that: 5%
    // of the output in a six-layer encoder.
    options_.keep_rounding = quantizes_activations(graph);
    for (Op& op : graph.ops) {
      op.origin = static_cast<OpId>(places_.size());
      places_.emplace_back(op.instruction, op.node);
      if (op.is_kernel()) options_.linked_kernels.insert(op.name);
    }
  }

  Outcome run(std::span<const Pass* const> passes) && {
    const Progress progress("Looking for repairs to " + graph_.name);
    for (const Pass* pass : passes) {
      if (std::holds_alternative<Pass::OnModel>(pass->body) || !is_wanted(*pass, options_))
        continue;
      progress.step(std::string(pass->info.name));
      ledger_.running = &pass->info;
      counts_[pass->info.name] +=
          within(fmt::format("pass {}", pass->info.name), [&] { return apply(*pass); });
    }
    return outcome();
  }

 private:
  size_t apply(const Pass& pass) {
    const auto* whole = std::get_if<Pass::OnGraph>(&pass.body);
    if (whole != nullptr) rewriter_.reset();
    const size_t count = whole != nullptr ? (*whole)(graph_, options_, ledger_)
                                          : sweep_to_rest(std::get<Pass::OnOp>(pass.body));
    if (count > 0 || whole != nullptr) verify(graph_);
    return count;
  }

  // A sweep matches the graph as it was, so each link of a chain of rewrites needs another. What is
  // left after the last is right, only not yet as fast as it could be.
  size_t sweep_to_rest(Pass::OnOp pattern) {
    constexpr int kMostSweeps = 16;
    size_t total = 0;
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      if (!rewriter_) rewriter_.emplace(graph_, options_, ledger_);
      const size_t count = rewriter_->sweep(pattern);
      if (count == 0) break;
      rewriter_.reset();
      total += count;
    }
    return total;
  }

  Outcome outcome() {
    Outcome result{.repaired = std::vector(places_.size(), true)};
    for (const Op& op : graph_.ops) {
      if (places_.at(op.origin) == std::pair(op.instruction, op.node))
        result.repaired[op.origin] = false;
    }
    for (const PassInfo& pass : all_passes()) {
      if (counts_[pass.name] == 0) continue;
      result.passes.push_back(
          {std::string(pass.name), std::string(pass.description), counts_[pass.name]});
    }
    for (const Pass* pass : kSchedule) {
      if (!pass->keeps_type) continue;
      for (const OpId site : ledger_.rewritten[pass->info.name]) result.repaired[site] = true;
    }
    std::erase_if(ledger_.refusals,
                  [&](const auto& entry) { return result.repaired[entry.first]; });
    result.ledger = std::move(ledger_);
    return result;
  }

  Graph& graph_;
  Options options_;
  Ledger ledger_;
  std::vector<std::pair<int32_t, int32_t>> places_;  // in the file, by op
  std::map<std::string_view, size_t> counts_;
  std::optional<Rewriter> rewriter_;  // most sweeps change nothing, and so share its analyses
};

}  // namespace

std::vector<PassInfo> all_passes() {
  std::vector<PassInfo> all;
  for (const Pass* pass : kSchedule) {
    if (!pass->is_required && std::ranges::count(all, pass->info.name, &PassInfo::name) == 0)
      all.push_back(pass->info);
  }
  all.insert(all.end(), kLossyPasses.begin(), kLossyPasses.end());
  all.insert(all.end(), {kFilledCache, kPrefill, kBands, kTables});
  return all;
}

void prepare(Model& model, const Options& options) {
  for (const Pass* pass : kSchedule) {
    const auto* body = std::get_if<Pass::OnModel>(&pass->body);
    if (body != nullptr && is_wanted(*pass, options)) (*body)(model);
  }
}

Outcome simplify(Graph& graph, const Options& options) {
  return Driver(graph, options).run(kSchedule);
}

Outcome foresee(Graph& graph) {
  std::vector<const Pass*> passes;
  std::ranges::copy_if(kSchedule, std::back_inserter(passes),
                       [](const Pass* pass) { return pass->info.phase != Phase::Quantize; });
  return Driver(graph, {.evaluate = reference::estimate}).run(passes);
}

std::optional<Graph> in_form(const Offer& offer, const std::string& form) {
  Graph graph = offer.region;
  const ChoicePoint point{static_cast<OpId>(graph.ops.size() - 1), offer.point.layer};
  const std::vector names = {std::string(offer.pass), std::string(kDuplicates.info.name)};
  const Outcome outcome = run_passes(graph, {.plan = {{point, form}}}, names);
  const bool is_taken = !outcome.passes.empty() && outcome.ledger.rewritten.contains(offer.pass);
  return is_taken ? std::optional(std::move(graph)) : std::nullopt;
}

Outcome run_passes(Graph& graph, const Options& options, std::span<const std::string> names) {
  std::vector<const Pass*> passes;
  for (const std::string& name : names) {
    const auto* found =
        std::ranges::find(kSchedule, name, [](const Pass* pass) { return pass->info.name; });
    if (found == std::end(kSchedule)) fail("there is no pass '{}'", name);
    passes.push_back(*found);
  }
  std::ranges::copy_if(kSchedule, std::back_inserter(passes), &Pass::is_required);
  return Driver(graph, options).run(passes);
}

}  // namespace modelwhy::passes
