#include "size/weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "formats/executorch/packed_names.h"

namespace modelwhy::size {
namespace {

// By value, the first op that reads its memory, under the number that `ops` gives it.
std::map<ValueId, std::string> first_readers(const Graph& graph) {
  const Dataflow flow(graph);
  std::map<ValueId, std::string> readers;
  size_t index = 0;
  for (const Op& op : graph.ops) {
    if (op.instruction < 0) continue;
    for (const ValueId input : op.inputs) {
      if (!graph[flow.root(input)].data.empty())
        readers.try_emplace(flow.root(input), fmt::format("#{} {}", index, op.type));
    }
    ++index;
  }
  return readers;
}

// Two values are one weight if they have one key, or one place. A dry run's may have neither.
using Identity = std::tuple<std::string, const void*, int64_t>;

Identity identity_of(const Value& value) {
  if (!value.key.empty()) return {value.key, nullptr, 0};
  const void* place = value.data.data();
  return {"", place != nullptr ? place : &value, value.bytes()};
}

}  // namespace

std::vector<Weight> weights_of(const Model& model) {
  std::vector<Weight> weights;
  for (const Graph& graph : model.methods) {
    std::map<ValueId, std::string> readers = first_readers(graph);
    const std::string method = model.methods.size() > 1 ? graph.name + " " : "";
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      const Value& value = graph[id];
      if (value.data.empty() || value.storage == Storage::State) continue;
      weights.push_back({value.data, std::string(name_of(value.dtype)), value.shape,
                         value.name.empty() ? method + readers[id] : value.name});
    }
  }
  return weights;
}

std::vector<Weight> merge_copies(std::vector<Weight> weights, bool by_excerpts) {
  // Ordered, not hashed: a comparison ends at the first difference, so few pages are read.
  const auto is_less = [by_excerpts](const Bytes& a, const Bytes& b) {
    constexpr size_t kStart = 64;
    if (a.size() != b.size()) return a.size() < b.size();
    if (const int order = a.text().substr(0, kStart).compare(b.text().substr(0, kStart));
        order != 0)
      return order < 0;
    return by_excerpts ? excerpts_of(a) < excerpts_of(b) : a.text() < b.text();
  };
  std::map<Bytes, size_t, decltype(is_less)> by_contents(is_less);
  std::set<std::pair<const uint8_t*, size_t>> places;
  std::vector<Weight> merged;
  for (Weight& weight : weights) {
    const Bytes data = weight.data;
    if (data.empty() || !places.emplace(data.data(), data.size()).second) continue;
    const auto [first, is_new] = by_contents.try_emplace(data, merged.size());
    if (is_new) {
      merged.push_back(std::move(weight));
    } else {
      merged[first->second].copies.push_back(data);
    }
  }
  std::ranges::stable_sort(merged, std::greater(), [](const Weight& weight) {
    return weight.data.size() + weight.repeated_bytes();
  });
  return merged;
}

Packing packing_of(const std::vector<const Graph*>& methods) {
  Packing packing;
  std::set<Identity> seen;
  std::set<std::pair<const Payload*, int32_t>> nodes;  // a delegate that is called twice packs once
  for (const Graph* graph : methods) {
    std::vector<OpId>& repeats = packing.repeats.emplace_back();
    for (OpId id = 0; id < std::ssize(graph->ops); ++id) {
      const Op& op = graph->ops[id];
      if (!executorch::packs_weights(*graph, op)) continue;
      if (op.payload && op.node >= 0 && !nodes.emplace(op.payload.get(), op.node).second) continue;
      int64_t bytes = 0;
      for (size_t slot = 1; slot < op.inputs.size(); ++slot) {
        const Value& weight = (*graph)[op.inputs[slot]];
        bytes += weight.bytes();
        if (weight.quantization) bytes += static_cast<int64_t>(weight.quantization->scales.size());
      }
      packing.bytes += bytes;
      if (seen.insert(identity_of((*graph)[op.inputs[1]])).second) {
        packing.once_bytes += bytes;
      } else {
        repeats.push_back(id);
      }
    }
  }
  return packing;
}

}  // namespace modelwhy::size
