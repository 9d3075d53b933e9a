// A delegate reads all its weights, packs them, and only then frees what it read. That is covered
// by the memory which the delegates after it will take, so calls may be large at first and must
// taper towards the end.

#include "formats/executorch/call_cuts.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "formats/executorch/packed_names.h"
#include "formats/executorch/xnn_writer.h"

namespace modelwhy::executorch {
namespace {

// What loading may add to the peak: half of the 2 MB or 5% that `fix` promises.
constexpr int64_t kLeastSpareBytes = 1'000'000;
constexpr int64_t kSpareShareOfWeights = 40;
// So that the allocator can reuse what one call read for the next. The size is not tuned.
constexpr int64_t kMostCoveredBytes = 8'000'000;
// A smaller weight that needs two names is stored twice.
constexpr size_t kLeastBytesKeptOnce = 16 << 10;

class Cutter {
 public:
  Cutter(const Graph& graph, const Dataflow& flow, const std::function<bool(const Op&)>& is_step)
      : graph_(graph), flow_(flow), is_step_(is_step) {
    Ints layers;
    for (const Op& op : graph.ops) {
      if (const int64_t bytes = weight_bytes(op); bytes > 0) layers.push_back(bytes);
    }
    if (layers.empty()) return;
    std::ranges::sort(layers);
    // No call holds less than a layer.
    spare_ = std::max({kLeastSpareBytes, layers[(layers.size() - 1) / 2],
                       std::reduce(layers.begin(), layers.end()) / kSpareShareOfWeights});
  }

  // Takes the stages from the last to the first.
  std::vector<size_t> positions_in(const Stage& stage) {
    std::set<size_t> positions = by_weight(stage);
    add_name_cuts(stage, positions);
    return {positions.begin(), positions.end()};
  }

 private:
  int64_t weight_bytes(const Op& op) const {
    return packs_weights(graph_, op) && !is_step_(op) ? graph_[op.inputs[1]].bytes() : 0;
  }

  // For each position, the bytes that a cut before it would hand from one call to the next.
  Ints crossing_bytes(const Stage& stage) const {
    std::map<ValueId, std::pair<size_t, size_t>> lives;  // by root
    for (size_t at = 0; at < stage.ops.size(); ++at) {
      const Op& op = graph_.ops[stage.ops[at]];
      for (const ValueId input : scheduled_inputs(graph_, flow_, op)) {
        if (const auto life = lives.find(flow_.root(input)); life != lives.end())
          life->second.second = at;
      }
      for (const ValueId output : op.outputs) {
        if (op.is_xnnpack()) lives.try_emplace(flow_.root(output), at, at);
      }
    }
    Ints bytes(stage.ops.size() + 1);
    for (const auto& [value, life] : lives) {
      bytes[life.first + 1] += graph_[value].bytes();
      bytes[life.second + 1] -= graph_[value].bytes();
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
  }

  std::set<size_t> by_weight(const Stage& stage) {
    std::vector<size_t> layers;
    Ints before = {0};  // the weights before each of those
    for (size_t at = 0; at < stage.ops.size(); ++at) {
      if (const int64_t bytes = weight_bytes(graph_.ops[stage.ops[at]]); bytes > 0) {
        layers.push_back(at);
        before.push_back(before.back() + bytes);
      }
    }
    if (layers.empty()) return {};
    const Ints crossing = crossing_bytes(stage);
    // The workspace is allocated at the first call, when the weights that were read are gone.
    const int64_t spare = std::max(spare_, std::ranges::max(crossing));
    std::set<size_t> positions;
    for (size_t end = layers.size(), start = 0; end > 0; end = start) {
      const int64_t most = spare + std::min(covered_, kMostCoveredBytes);
      const auto held = [&](size_t first) { return before[end] - before[first]; };
      for (start = end - 1; start > 0 && held(start - 1) <= most;) --start;
      if (start > 0) {
        const int64_t least = held(start) / 2;
        for (size_t other = start + 1; other < end && held(other) >= least; ++other) {
          if (crossing[layers[other]] < crossing[layers[start]]) start = other;
        }
        positions.insert(layers[start]);
      }
      // Delegates load from the largest down, so a single huge layer covers nothing.
      if (held(start) <= spare + covered_) covered_ += held(start);
    }
    return positions;
  }

  // The weight cache tells a weight's name from its address, and a mapped file has one address for
  // equal bytes.
  void add_name_cuts(const Stage& stage, std::set<size_t>& positions) const {
    std::map<std::string_view, std::pair<const Op*, size_t>> holders;
    const auto packing = [&](const Op& op, size_t slot) {
      return slot == 1 && packs_weights(graph_, op) ? packing_of(graph_, op) : "";
    };
    for (size_t at = 0; at < stage.ops.size(); ++at) {
      const Op& op = graph_.ops[stage.ops[at]];
      if (positions.contains(at)) holders.clear();
      for (size_t slot = 0; op.is_xnnpack() && slot < op.inputs.size(); ++slot) {
        const Value& weight = graph_[op.inputs[slot]];
        if (!weight.is_constant() || weight.data.size() < kLeastBytesKeptOnce ||
            !is_held_by_blob(graph_, op, slot))
          continue;
        const auto [holder, its_slot] =
            holders.try_emplace(weight.data.text(), &op, slot).first->second;
        if (holder == &op || packing(*holder, its_slot) == packing(op, slot)) continue;
        positions.insert(at);
        holders = {{weight.data.text(), {&op, slot}}};
      }
    }
  }

  const Graph& graph_;
  const Dataflow& flow_;
  const std::function<bool(const Op&)>& is_step_;
  int64_t spare_ = 0;
  int64_t covered_ = 0;  // by the calls that load later
};

}  // namespace

std::vector<Stage> cut_at(const Graph& graph, const Dataflow& flow, const Stage& stage,
                          const std::vector<size_t>& positions) {
  if (positions.empty()) return {stage};
  std::vector<Stage> parts(positions.size() + 1, {.is_xnnpack = true});
  std::map<OpId, size_t> part_of;
  for (size_t at = 0; at < stage.ops.size(); ++at) {
    const Op& op = graph.ops[stage.ops[at]];
    const size_t part = op.is_xnnpack()
                            ? std::ranges::upper_bound(positions, at) - positions.begin()
                            : part_of[flow.producer(op.inputs[0])];
    parts[part_of[stage.ops[at]] = part].ops.push_back(stage.ops[at]);
  }
  return parts;
}

std::vector<Stage> cut_for_loading(const Graph& graph, const Dataflow& flow,
                                   const std::vector<Stage>& stages,
                                   const std::function<bool(const Op&)>& is_step) {
  Cutter cutter(graph, flow, is_step);
  std::vector<Stage> result;
  for (const Stage& stage : std::views::reverse(stages)) {
    std::vector<Stage> parts = cut_at(
        graph, flow, stage, stage.is_xnnpack ? cutter.positions_in(stage) : std::vector<size_t>());
    std::ranges::move(std::views::reverse(parts), std::back_inserter(result));
  }
  std::ranges::reverse(result);
  return result;
}

}  // namespace modelwhy::executorch
