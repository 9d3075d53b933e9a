// Equal constants become one value, and so do the results of equal ops on equal inputs.

#include <algorithm>
#include <bit>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_set>

#include "ir/ops/nodes.h"
#include "passes/pass.h"
#include "rewrite/dead_code.h"

namespace modelwhy::passes {
namespace {

bool same_constant(const Value& a, const Value& b) {
  return a.same_type(b) && a.marks.inside_delegate == b.marks.inside_delegate &&
         a.data.equals(b.data);
}

using Hashed = std::vector<std::pair<size_t, ValueId>>;

// Calls `visit` with each run of equal hashes, in the order of the values.
template <typename Visit>
void for_each_alike(Hashed& hashed, Visit visit) {
  std::ranges::sort(hashed);
  for (auto first = hashed.begin(); first != hashed.end();) {
    const auto end = std::upper_bound(first, hashed.end(), std::pair(first->first, INT32_MAX));
    visit(Hashed(first, end));
    first = end;
  }
}

size_t hash_of(const Value& constant, size_t bytes) {
  const Bytes start = constant.data.slice(0, std::min(bytes, constant.data.size()), "a constant");
  return std::hash<std::string_view>()(start.text()) + constant.data.size();
}

// The file holds a table apart from the layer that is tied to it, and comparing them takes long.
std::set<ValueId> large_tables(const Graph& graph) {
  constexpr int64_t kLeastBytes = 32 << 20;
  std::set<ValueId> tables;
  for (const Op& op : graph.ops) {
    if (op.is(Aten::Embedding) && !op.inputs.empty() && graph[op.operand()].bytes() > kLeastBytes)
      tables.insert(op.operand());
  }
  return tables;
}

void merge_constants(Graph& graph) {
  constexpr size_t kHashedBytes = 256;  // enough to tell weights apart without reading them all
  constexpr size_t kMostCompared = 8;   // of more that begin alike, all bytes are hashed
  const std::set<ValueId> tables = large_tables(graph);
  Hashed by_start;
  for (ValueId id = 0; const Value& value : graph.values) {
    if (value.is_constant() && !value.data.empty() && !tables.contains(id))
      by_start.emplace_back(hash_of(value, kHashedBytes), id);
    ++id;
  }
  std::map<ValueId, ValueId> same;
  const auto merge = [&](const Hashed& alike) {
    std::vector<ValueId> distinct;
    for (const ValueId id : std::views::values(alike)) {
      const auto twin = std::ranges::find_if(
          distinct, [&](ValueId other) { return same_constant(graph[id], graph[other]); });
      if (twin == distinct.end()) {
        distinct.push_back(id);
      } else {
        same[id] = *twin;
      }
    }
  };
  for_each_alike(by_start, [&](Hashed alike) {
    if (alike.size() == 1) return;
    std::map<const void*, size_t> hashes;  // by place, since many may be views of one weight
    for (const ValueId id : std::views::values(alike)) hashes[graph[id].data.place()] = 0;
    if (hashes.size() <= kMostCompared) return merge(alike);
    for (auto& [hash, id] : alike) {
      const Bytes& data = graph[id].data;
      size_t& known = hashes[data.place()];
      if (known == 0) known = hash_of(graph[id], data.size());
      hash = known;
    }
    for_each_alike(alike, merge);
  });
  substitute(graph, same);
}

// A node that a pass made has no flags, where one from the file has 0.
auto stated_attrs(const Op& op) {
  return op.attrs | std::views::filter([&op](const Attr& attr) {
           return attr.integer != 0 || attr.name != executorch::kFlags || !op.is_xnnpack();
         });
}

// By bits, since 0 and -0 are not the same argument.
int64_t pattern_of(double number) { return std::bit_cast<int64_t>(number); }

bool same_attr(const Attr& a, const Attr& b) {
  return a.type == b.type && a.integer == b.integer && pattern_of(a.real) == pattern_of(b.real) &&
         a.name == b.name && a.text == b.text && std::ranges::equal(a.items, b.items, same_attr);
}

bool same_result(const Value& a, const Value& b) {
  if (!a.is_tensor() || !b.is_tensor()) return a.describe() == b.describe();
  return a.dtype == b.dtype && a.shape == b.shape && a.dim_order == b.dim_order &&
         a.dynamic == b.dynamic;
}

// The hash and the equality of ops that compute the same.
struct SameWork {
  size_t operator()(const Op* op) const {
    constexpr size_t kFnvPrime = 0x100000001b3;
    size_t hash = std::hash<const OpDef*>()(op->def);
    const auto mix = [&](int64_t number) { hash = (hash ^ number) * kFnvPrime; };
    std::ranges::for_each(op->inputs, mix);
    for (const Attr& attr : stated_attrs(*op)) {
      mix(attr.integer ^ pattern_of(attr.real));
      for (const Attr& item : attr.items) mix(item.integer);
    }
    std::ranges::for_each(graph[op->result()].shape, mix);
    return hash;
  }

  bool operator()(const Op* a, const Op* b) const {
    return a->inputs == b->inputs && a->name == b->name &&
           std::ranges::equal(stated_attrs(*a), stated_attrs(*b), same_attr) &&
           std::ranges::equal(a->outputs, b->outputs, [&](ValueId one, ValueId other) {
             return same_result(graph[one], graph[other]);
           });
  }

  const Graph& graph;
};

size_t eliminate_common_subexpressions(Graph& graph, const Options& /*options*/,
                                       Ledger& /*ledger*/) {
  merge_constants(graph);
  const Dataflow flow(graph);
  std::unordered_set<const Op*, SameWork, SameWork> seen(0, {graph}, {graph});
  std::vector<ValueId> same(graph.values.size());
  std::iota(same.begin(), same.end(), 0);
  // A result of an op that was looked up may yet gain the readers of a twin.
  std::vector<bool> may_gain(graph.values.size());
  const auto is_read_once = [&](ValueId input) {
    return flow.has_one_use(input) && !may_gain[input];
  };
  size_t count = 0;
  for (Op& op : graph.ops) {
    for (ValueId& input : op.inputs) input = same[input];
    if (op.is_control_flow()) seen.clear();                      // a branch may not have run
    if (std::ranges::any_of(op.inputs, is_read_once)) continue;  // so it has no twin
    if (!flow.is_movable(op) || op.outputs.empty()) continue;
    for (const ValueId output : op.outputs) may_gain[output] = true;
    const Op& first = **seen.insert(&op).first;
    const bool can_share =
        &first != &op &&
        std::ranges::equal(first.outputs, op.outputs, [&](ValueId kept, ValueId dropped) {
          return graph[kept].same_quantization(graph[dropped]) &&
                 !flow.shares_returned_memory(dropped);
        });
    if (!can_share) continue;
    for (size_t slot = 0; slot < op.outputs.size(); ++slot)
      same[op.outputs[slot]] = first.outputs[slot];
    if (op.kind != Kind::View) ++count;
  }
  remove_dead_code(graph, flow);
  return count;
}

}  // namespace

const Pass kDuplicates = {.info = {.name = "duplicates",
                                   .description = "repeated computations shared",
                                   .phase = Phase::Simplify,
                                   .exactness = Exactness::Exact},
                          .body = eliminate_common_subexpressions};

}  // namespace modelwhy::passes
