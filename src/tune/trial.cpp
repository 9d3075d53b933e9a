#include "tune/trial.h"

#include <algorithm>
#include <map>

#include "base/interrupt.h"
#include "cost/executorch_time.h"
#include "formats/executorch/pointer_tables.h"
#include "ir/ops/views.h"
#include "ir/text/text.h"
#include "passes/pipeline.h"
#include "passes/simplify/constant_choice.h"
#include "size/liveness.h"

namespace modelwhy::tune {
namespace {

// What XNNPACK's description of a node takes in the file, and its operator in memory.
constexpr int64_t kStoredBytesOfANode = 300;
constexpr int64_t kHeldBytesOfANode = 4000;

// Layers that differ only in their weights have the same.
std::string outline_of(Graph region) {
  for (Value& value : region.values) value.data = {};
  for (Op& op : region.ops) set_clamp(op, std::nullopt);
  return to_text(region);
}

void count_bytes(Trial& trial) {
  const auto added = [&](auto measure) { return measure(trial.after) - measure(*trial.before); };
  const int64_t weights = added(passes::constant_bytes);
  const int64_t nodes = added([](const Graph& graph) { return std::ssize(graph.ops); });
  trial.stored_bytes = weights + nodes * kStoredBytesOfANode;
  trial.held_bytes = weights + nodes * kHeldBytesOfANode + added(executorch::pointer_table_bytes);
  trial.working_bytes =
      added([](const Graph& graph) { return size::liveness_of_program(graph).peak_bytes(); });
}

}  // namespace

std::vector<Trial> trials_of(const std::vector<passes::Offer>& offers) {
  struct Layer {
    std::shared_ptr<const Graph> region;
    std::map<std::string, std::optional<Trial>> forms;
  };
  std::map<std::string, Layer> layers;
  for (const passes::Offer& offer : offers) {
    stop_if_interrupted();
    Layer& layer = layers[outline_of(offer.region)];
    if (!layer.region) layer.region = std::make_shared<const Graph>(offer.region);
    for (const passes::Form& form : offer.forms) {
      const auto [entry, is_new] = layer.forms.try_emplace(form.name);
      std::optional<Trial>& trial = entry->second;
      if (auto after = is_new ? passes::in_form(offer, form.name) : std::nullopt)
        count_bytes(
            trial.emplace(Trial{.form = form, .before = layer.region, .after = std::move(*after)}));
      if (trial) trial->points.push_back(offer.point);
    }
  }
  std::vector<Trial> trials;
  for (auto& [outline, layer] : layers) {
    for (auto& [name, trial] : layer.forms) {
      if (trial) trials.push_back(std::move(*trial));
    }
  }
  return trials;
}

void predict(std::vector<Trial>& trials, const Target& target) {
  for (Trial& trial : trials) {
    trial.before_ms = predicted_times(*trial.before, target, /*is_alone=*/true).total_ms();
    trial.after_ms = predicted_times(trial.after, target, /*is_alone=*/true).total_ms();
  }
}

}  // namespace modelwhy::tune
