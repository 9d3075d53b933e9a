// A step's ops are of three kinds. Those on a cycle through the state are done token by token.
// Those that lead to a state but are on no cycle are done for all tokens at once, and these hold
// the weights. The rest are done for the last token.

#include <algorithm>

#include "analysis/work.h"
#include "ir/elements.h"
#include "ir/ops/views.h"
#include "llm/prefill.h"
#include "llm/widener.h"
#include "rewrite/facts/match.h"

namespace modelwhy::llm {
namespace {

using passes::require;

constexpr size_t kMostUnrolledOps = 50'000;

// A part of the state as a step reads it, and what the step before made it of.
struct Carry {
  ValueId read = kNoValue;
  ValueId made = kNoValue;
};

// The tensor that is just these elements of `value`, behind joins and reshapes.
ValueId source_of(const Graph& graph, const Dataflow& flow, ValueId value, int64_t start,
                  int64_t count) {
  while (start != 0 || graph[value].elements() != count) {
    const Op* op = flow.defining_op(value);
    if (op != nullptr && passes::is_reshaping(*op)) {
      value = op->operand();
      continue;
    }
    const auto join = as<ConcatOp>(op);
    const Ints& shape = graph[value].shape;
    if (!join ||
        element_count({shape.begin(), shape.begin() + static_cast<ptrdiff_t>(join->axis())}) != 1)
      return kNoValue;
    auto part = op->inputs.begin();
    while (start >= graph[*part].elements()) start -= graph[*part++].elements();
    if (start + count > graph[*part].elements()) return kNoValue;
    value = *part;
  }
  return value;
}

// Returns false if a reader takes anything but a contiguous part that the step makes apart.
bool add_parts(const Graph& graph, const Dataflow& flow, ValueId state, ValueId next,
               std::vector<Carry>& carries) {
  return std::ranges::all_of(flow.consumers(state), [&](OpId reader) {
    const Op& op = graph.ops[reader];
    if (passes::is_reshaping(op)) return add_parts(graph, flow, op.result(), next, carries);
    const auto slice = as<SliceOp>(op);
    if (!slice) return false;
    const Ints strides = strides_of(graph[state].shape);
    int64_t first = 0;
    int64_t last = 0;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      first += slice->offsets()[axis] * strides[axis];
      last += (slice->offsets()[axis] + graph[op.result()].shape[axis] - 1) * strides[axis];
    }
    const int64_t count = graph[op.result()].elements();
    carries.push_back({op.result(), last - first + 1 == count
                                        ? source_of(graph, flow, next, first, count)
                                        : kNoValue});
    return carries.back().made != kNoValue;
  });
}

std::vector<Carry> carries_of(const Graph& graph, const Dataflow& flow,
                              const analysis::Recurrence& recurrence) {
  std::vector<Carry> carries;
  for (const auto& [input, output] : recurrence.states) {
    const Carry whole{graph.inputs[input], graph.outputs[output]};
    std::vector<Carry> parts;
    if (!add_parts(graph, flow, whole.read, whole.made, parts)) parts = {whole};
    carries.insert(carries.end(), parts.begin(), parts.end());
  }
  return carries;
}

using Edges = std::vector<std::vector<size_t>>;

// Appends each node that `root` reaches and that is not yet seen, after all that it reaches.
void walk(const Edges& edges, size_t root, std::vector<bool>& is_seen, std::vector<size_t>& done) {
  if (is_seen[root]) return;
  is_seen[root] = true;
  for (std::vector<std::pair<size_t, size_t>> path = {{root, 0}}; !path.empty();) {
    const auto [node, edge] = path.back();
    if (path.back().second++ == edges[node].size()) {
      done.push_back(node);
      path.pop_back();
    } else if (const size_t next = edges[node][edge]; !is_seen[next]) {
      is_seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
}

// The strongly connected components, by Kosaraju's two walks, each after those that it needs.
Edges components_of(const Edges& needs) {
  Edges serves(needs.size());
  for (size_t node = 0; node < needs.size(); ++node) {
    for (const size_t other : needs[node]) serves[other].push_back(node);
  }
  std::vector<size_t> finished;
  std::vector<bool> is_seen(needs.size());
  for (size_t node = 0; node < needs.size(); ++node) walk(needs, node, is_seen, finished);
  Edges components;
  is_seen.assign(needs.size(), false);
  for (size_t at = finished.size(); at-- > 0;) {
    if (is_seen[finished[at]]) continue;
    walk(serves, finished[at], is_seen, components.emplace_back());
    std::ranges::sort(components.back());
  }
  std::ranges::reverse(components);
  return components;
}

class Chunker {
 public:
  Chunker(const Graph& old, const analysis::Recurrence& recurrence, int64_t tokens,
          const passes::Options& options)
      : old_(old),
        flow_(old),
        recurrence_(recurrence),
        carries_(carries_of(old, flow_, recurrence)),
        tokens_(tokens),
        graph_(old),
        b_(graph_, options),
        widener_(b_, old, tokens, false) {}

  Graph run() && {
    Value tokens = old_[old_.inputs[recurrence_.tokens]];
    tokens.shape.back() = tokens_;
    graph_.inputs[recurrence_.tokens] = graph_.add(tokens);
    widener_.set(old_.inputs[recurrence_.tokens],
                 b_.reshape(graph_.inputs[recurrence_.tokens], {tokens_}));
    std::vector<ValueId> made;
    for (const Carry& carry : carries_) made.push_back(carry.made);
    const std::vector<bool> is_for_all = ops_behind(old_, flow_, made);
    double shared_flops = 0;
    for (const std::vector<size_t>& nodes : components_of(needs())) {
      if (nodes[0] < carries_.size()) {
        unroll(nodes);
        continue;
      }
      const size_t id = nodes[0] - carries_.size();
      const Op& op = old_.ops[id];
      require(!flow_.has_effects(op),
              "it keeps a state of its own, which another method could not share");
      shared_flops += work_of(old_, op).flops;
      if (is_for_all[id] &&
          std::ranges::any_of(op.inputs, [&](ValueId input) { return widener_.has(input); })) {
        widener_.widen(op);
      } else {
        widener_.add_for_last(op);
      }
    }
    require(shared_flops > unrolled_flops_, "most of its work needs the state of the token before");
    for (ValueId& output : graph_.outputs) output = own_copy_of(output);
    b_.finish();
    return std::move(graph_);
  }

 private:
  // The carries are the first nodes, and the ops follow.
  Edges needs() const {
    std::map<ValueId, size_t> carried;
    for (const Carry& carry : carries_) carried.emplace(carry.read, &carry - carries_.data());
    Edges edges(carries_.size() + old_.ops.size());
    const auto add = [&](size_t node, ValueId value, bool as_carried) {
      if (as_carried && carried.contains(value)) {
        edges[node].push_back(carried.at(value));
      } else if (flow_.producer(value) != kNoOp) {
        edges[node].push_back(carries_.size() + flow_.producer(value));
      }
    };
    for (size_t at = 0; at < carries_.size(); ++at) {
      add(at, carries_[at].read, false);
      add(at, carries_[at].made, true);
    }
    for (size_t id = 0; id < old_.ops.size(); ++id) {
      for (const ValueId input : old_.ops[id].inputs) add(carries_.size() + id, input, true);
    }
    return edges;
  }

  void unroll(const std::vector<size_t>& nodes) {
    require((unrolled_ops_ += nodes.size() * tokens_) <= kMostUnrolledOps,
            "its state takes too many ops to unroll");
    for (int64_t token = 0; token < tokens_; ++token) {
      for (const size_t node : nodes) {
        if (node < carries_.size()) {
          const auto& [read, made] = carries_[node];
          widener_.add_row(read, token == 0
                                     ? read
                                     : b_.reshape(widener_.row(made, token - 1), old_[read].shape));
          continue;
        }
        const Op& op = old_.ops[node - carries_.size()];
        Op step = op;
        std::vector<Value> results;
        for (ValueId& input : step.inputs) input = widener_.row(input, token);
        for (const ValueId output : op.outputs) results.push_back(old_[output]);
        const ValueId first = b_.emit(std::move(step), results);
        for (ValueId slot = 0; slot < std::ssize(op.outputs); ++slot)
          widener_.add_row(op.outputs[slot], first + slot);
        unrolled_flops_ += token == 0 ? work_of(old_, op).flops : 0;
      }
    }
  }

  // The caller may lend an output its memory.
  ValueId own_copy_of(ValueId output) {
    if (!widener_.has(output)) return output;
    const Ints& shape = old_[output].shape;
    const ValueId copy =
        b_.node(Xnn::StaticSlice, {widener_.last(output)},
                {Attr::of_ints("offsets", Ints(shape.size())), Attr::of_ints("sizes", shape)});
    graph_[copy].memory.planned = old_[flow_.root(output)].memory.planned;
    return copy;
  }

  const Graph& old_;
  const Dataflow flow_;
  const analysis::Recurrence& recurrence_;
  std::vector<Carry> carries_;
  int64_t tokens_;
  Graph graph_;
  Builder b_;
  Widener widener_;
  size_t unrolled_ops_ = 0;
  double unrolled_flops_ = 0;  // for one token
};

}  // namespace

Graph chunked(const Graph& old, const analysis::Recurrence& recurrence, int64_t tokens,
              const passes::Options& options) {
  return Chunker(old, recurrence, tokens, options).run();
}

}  // namespace modelwhy::llm
