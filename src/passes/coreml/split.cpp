// The parts get about equal shares of the ops and the weights, which is what a compile costs. Near
// each even share, the cut goes where the fewest bytes cross it.

#include "passes/coreml/split.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "formats/coreml/node.h"
#include "passes/coreml/editor.h"

namespace modelwhy::coreml {
namespace {

// How far from an even share a cut may go, in shares of one part.
constexpr double kLeeway = 0.45;

class Splitter {
 public:
  explicit Splitter(Function function) : whole_(std::move(function)), graph_(whole_.graph) {
    for (const ValueId id : graph_.inputs) lives_[id].first = -1;
    for (size_t i = 0; i < graph_.ops.size(); ++i) {
      const Op& op = graph_.ops[i];
      const bool varies =
          !op.pure || family_of(op.type) == Family::Random ||
          std::ranges::any_of(op.inputs, [&](ValueId id) { return lives_.contains(id); });
      if (!varies) continue;
      const int64_t step = std::ssize(steps_);
      for (const ValueId id : op.inputs) {
        if (!lives_.contains(id)) continue;
        if (graph_[id].storage == Storage::State && lives_[id].first < 0) lives_[id].first = step;
        lives_[id].last = step;
      }
      for (const ValueId id : op.outputs) lives_[id] = {step, step};
      steps_.push_back(i);
    }
  }

  std::vector<Function> split(size_t count) {
    const Ints cuts = choose_cuts(count);
    for (const auto& [id, life] : lives_) {
      const auto crosses = [&life = life](int64_t cut) {
        return life.first < cut && cut <= life.last;
      };
      if (life.first < 0 || std::ranges::none_of(cuts, crosses)) continue;
      const DType type = carrier_of(graph_[id], whole_.ios_version).value();
      carriers_[id] = type == graph_[id].dtype
                          ? id
                          : whole_.add(like(graph_[id], type), graph_[id].name + "_carried");
    }
    std::vector<Function> parts;
    for (size_t i = 0; i < count; ++i) parts.push_back(part(cuts[i], cuts[i + 1]));
    // Core ML loads no such model. Its ops would be unused branches, or writes to a state.
    if (std::ranges::any_of(parts, [](const Function& one) { return one.graph.outputs.empty(); }))
      fail("--split {}: it cannot be cut so that each part has an output; try fewer parts", count);
    return parts;
  }

 private:
  // The steps that make a value and last read it. An input has -1, and a state its first use.
  struct Life {
    int64_t first = 0;
    int64_t last = -1;
  };

  // For the place before each step, the bytes that cross it, or infinity if it cannot be cut.
  std::vector<double> widths() const {
    std::vector<double> bytes(steps_.size() + 1);
    Ints barriers(bytes.size());
    for (const auto& [id, life] : lives_) {
      if (life.first < 0) continue;
      const Value& value = graph_[id];
      if (value.storage != Storage::State && carrier_of(value, whole_.ios_version)) {
        bytes[life.first + 1] += static_cast<double>(value.bytes());
        bytes[life.last + 1] -= static_cast<double>(value.bytes());
      } else {
        ++barriers[life.first + 1];
        --barriers[life.last + 1];
      }
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    std::partial_sum(barriers.begin(), barriers.end(), barriers.begin());
    for (size_t step = 0; step < bytes.size(); ++step) {
      if (barriers[step] > 0) bytes[step] = INFINITY;
    }
    return bytes;
  }

  // For the place before each step, the share of the whole that lies before it.
  std::vector<double> shares() const {
    std::vector<double> weights(steps_.size());
    std::set<ValueId> seen;
    for (size_t step = 0; step < steps_.size(); ++step) {
      for (const ValueId id : graph_.ops[steps_[step]].inputs) {
        if (is_weight(graph_[id]) && seen.insert(id).second) weights[step] += graph_[id].bytes();
      }
    }
    const double total = std::max(std::reduce(weights.begin(), weights.end()), 1.0);
    for (double& weight : weights) weight = weight / total + 1.0 / steps_.size();
    const double sum = std::reduce(weights.begin(), weights.end());
    std::vector<double> before = {0};
    for (const double weight : weights) before.push_back(before.back() + weight / sum);
    return before;
  }

  std::string obstacle() const {
    const auto any_input = [&](auto is_so) {
      return std::ranges::any_of(graph_.inputs, [&](ValueId id) { return is_so(graph_[id]); });
    };
    if (any_input([](const Value& input) { return !input.sizing.free_axes.empty(); }))
      return "; a tensor of flexible shape cannot cross a cut, so add --shape";
    if (any_input([](const Value& input) { return input.storage == Storage::State; }))
      return "; all the ops that use one state must stay together";
    return "";
  }

  // The first step of each part, then the end.
  Ints choose_cuts(size_t count) const {
    const std::vector<double> width = widths();
    const std::vector<double> share = shares();
    Ints places;
    for (int64_t step = 1; step < std::ssize(steps_); ++step) {
      if (width[step] > 0 && std::isfinite(width[step])) places.push_back(step);
    }
    if (places.empty()) fail("--split {}: the model cannot be cut anywhere{}", count, obstacle());
    if (places.size() + 1 < count) {
      fail("--split {}: the model can be cut in only {}{}", count, count_of(places.size(), "place"),
           obstacle());
    }
    Ints cuts = {0};
    auto next = places.begin();
    for (size_t i = 1; i < count; ++i) {
      const auto rank = [&](int64_t step) {
        const double distance = std::abs(share[step] * count - i);
        return std::tuple(std::max(distance, kLeeway), width[step], distance);
      };
      next = std::ranges::min_element(next, places.end() - (count - 1 - i), {}, rank);
      cuts.push_back(*next++);
    }
    cuts.push_back(std::ssize(steps_));
    return cuts;
  }

  // What does not depend on the inputs is repeated in each part that needs it.
  Function part(int64_t first, int64_t end) const {
    Function result = whole_;
    Graph& graph = result.graph;
    graph.ops.clear();
    graph.inputs.clear();
    graph.outputs.clear();
    std::vector<ValueId> carried_in;
    for (const auto& [id, carrier] : carriers_) {
      if (lives_.at(id).first >= first) continue;
      carried_in.push_back(carrier);
      if (carrier != id) result.add_cast(carrier, id, graph.ops);
    }
    for (size_t i = 0; i < graph_.ops.size(); ++i) {
      const bool is_own = i >= steps_[first] && i <= steps_[end - 1];
      if (is_own || !std::ranges::binary_search(steps_, i)) graph.ops.push_back(graph_.ops[i]);
    }
    const auto is_made_here = [&](ValueId id) {
      const bool has_step = lives_.contains(id) && lives_.at(id).first >= 0;
      const int64_t step = has_step ? lives_.at(id).first : std::ssize(steps_) - 1;
      return step >= first && step < end;
    };
    std::ranges::copy_if(graph_.outputs, std::back_inserter(graph.outputs), is_made_here);
    for (const auto& [id, carrier] : carriers_) {
      if (!is_made_here(id) || lives_.at(id).last < end) continue;
      if (carrier != id) result.add_cast(id, carrier, graph.ops);
      if (std::ranges::count(graph.outputs, carrier) == 0) graph.outputs.push_back(carrier);
    }
    remove_unused(graph);
    std::set<ValueId> read(graph.outputs.begin(), graph.outputs.end());
    for (const Op& op : graph.ops) read.insert(op.inputs.begin(), op.inputs.end());
    for (const std::vector<ValueId>& ids : {graph_.inputs, carried_in}) {
      std::ranges::copy_if(ids, std::back_inserter(graph.inputs),
                           [&](ValueId id) { return read.contains(id); });
    }
    return result;
  }

  Function whole_;
  const Graph& graph_;
  std::vector<size_t> steps_;  // the ops that depend on the inputs
  std::map<ValueId, Life> lives_;
  std::map<ValueId, ValueId> carriers_;
};

}  // namespace

std::optional<DType> carrier_of(const Value& value, int ios_version) {
  if (!value.is_tensor() || !value.sizing.free_axes.empty() || value.rank() == 0 ||
      value.elements() == 0)
    return std::nullopt;
  const DType half = ios_version >= 16 ? DType::F16 : DType::F32;
  // clang-format off
  switch (value.dtype) {
    case DType::F32: case DType::I32: return value.dtype;
    case DType::I16: case DType::U16: return DType::I32;
    case DType::F16: case DType::Bool: case DType::I8: case DType::U8: return half;
    default: return std::nullopt;
  }
  // clang-format on
}

std::vector<Function> split_function(Function function, size_t count) {
  return Splitter(std::move(function)).split(count);
}

}  // namespace modelwhy::coreml
