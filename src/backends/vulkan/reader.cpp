#include "backends/vulkan/reader.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "backends/vulkan/call_reader.h"
#include "backends/vulkan/nodes.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/executorch/sanity.h"

namespace modelwhy::vulkan {
namespace {

// The .pte does not say where an opaque call's inputs end, so its reader may have taken an output
// for a state or for a view of what lay at that address before, or a state for an output. The
// payload settles it.
class Splicer {
 public:
  explicit Splicer(Graph& graph) : graph_(graph), old_ops_(std::move(graph.ops)) {
    graph.ops.clear();
  }

  const std::vector<Op>& old_ops() const { return old_ops_; }

  void add(Op op) {
    if (op.kind == Kind::View && op.instruction < 0) {
      if (const auto heir = heirs_.find(op.inputs.at(0)); heir != heirs_.end())
        op.inputs[0] = heir->second;
      views_[op.outputs.at(0)] = graph_.ops.size();
    } else if (is_in_call(op)) {
      for (const ValueId input : op.inputs) {
        if (graph_[input].storage == Storage::Computed && !known_.contains(input))
          graph_[input].storage = Storage::State;
      }
      if (op.type == kCopyToCpu && is_transfer(op)) op.outputs[0] = written(op.outputs[0]);
    }
    for (const ValueId input : op.inputs) views_.erase(input);
    known_.insert(op.inputs.begin(), op.inputs.end());
    known_.insert(op.outputs.begin(), op.outputs.end());
    graph_.ops.push_back(std::move(op));
  }

  void finish() {
    size_t place = 0;
    std::vector<Op> kept;
    for (Op& op : graph_.ops) {
      if (!false_views_.contains(place++)) kept.push_back(std::move(op));
    }
    graph_.ops = std::move(kept);
  }

 private:
  ValueId written(ValueId target) {
    Value& value = graph_[target];
    if (const auto view = views_.extract(target)) {
      false_views_.insert(view.mapped());
      const ValueId former = graph_.ops[view.mapped()].inputs[0];
      heirs_[old_source(former)] = target;
      origins_[target] = old_source(former);
      return target;
    }
    const bool is_blank =
        value.storage == Storage::Computed ||
        (value.storage == Storage::State && value.data.empty() && value.name.empty());
    if (is_blank && !known_.contains(target)) {
      value.storage = Storage::Computed;
      return target;
    }
    return graph_.add({.dtype = value.dtype,
                       .shape = value.shape,
                       .dim_order = value.dim_order,
                       .dynamic = value.dynamic,
                       .memory = {.overwrites = target}});
  }

  ValueId old_source(ValueId id) const {
    const auto found = origins_.find(id);
    return found == origins_.end() ? id : found->second;
  }

  Graph& graph_;
  std::vector<Op> old_ops_;
  std::set<ValueId> known_;                       // read or written so far
  std::unordered_map<ValueId, size_t> views_;     // those not yet read, with the op that makes each
  std::set<size_t> false_views_;                  // positions of ops
  std::unordered_map<ValueId, ValueId> heirs_;    // what now lies in the place of a dead value
  std::unordered_map<ValueId, ValueId> origins_;  // the other way
};

constexpr std::string_view kOpened = "its Vulkan calls were opened for a report";

bool is_closed_call(const Op& op) { return op.kind == Kind::Delegate && op.backend == kDevice; }

Op opaque_call(const Op& part) {
  return {.type = "delegate",
          .name = std::string(kDevice),
          .kind = Kind::Delegate,
          .backend = std::string(kDevice),
          .pure = false,
          .payload = part.payload,
          .instruction = part.instruction};
}

Graph with_nodes(Graph graph, Sources& sources, std::vector<std::string>& remarks) {
  Splicer splicer(graph);
  size_t unread = 0;
  std::string first;
  for (const Op& op : splicer.old_ops()) {
    std::vector<Op> ops = {op};
    const size_t values = graph.values.size();
    try {
      if (is_closed_call(op)) ops = read_call(op, graph, sources);
    } catch (const Error& error) {
      graph.values.resize(values);
      if (unread++ == 0)
        first = fmt::format("The Vulkan call at instruction {} of {} is not read: {}.",
                            op.instruction, graph.name, error.what());
    }
    for (Op& part : ops) splicer.add(std::move(part));
  }
  splicer.finish();
  verify(graph);
  executorch::require_sane(graph);
  if (unread > 1)
    first += fmt::format(" The same goes for {}.", count_of(unread - 1, "later call"));
  if (unread > 0) remarks.push_back(first);
  if (graph.rewrite_obstacle.empty()) graph.rewrite_obstacle = kOpened;
  return graph;
}

}  // namespace

void read_calls(Model& model, const executorch::NamedData& external) {
  Sources sources{model.named_data, external};
  std::set<std::string> missing(model.missing_data.begin(), model.missing_data.end());
  for (Graph& method : model.methods) {
    const auto calls_coreml = [](const Op& op) { return op.backend == "CoreMLBackend"; };
    if (std::ranges::none_of(method.ops, is_closed_call) ||
        std::ranges::any_of(method.ops, calls_coreml))
      continue;
    try {
      method = with_nodes(method, sources, model.remarks);
    } catch (const Error& error) {
      model.remarks.push_back(
          fmt::format("The Vulkan calls of {} are not read: {}.", method.name, error.what()));
    }
    for (const Value& value : method.values) {
      if (value.storage == Storage::External && !value.key.empty() && !external.contains(value.key))
        missing.insert(value.key);
    }
  }
  model.missing_data.assign(missing.begin(), missing.end());
}

bool has_open_calls(const Model& model) {
  return std::ranges::any_of(model.methods, [](const Graph& method) {
    return method.rewrite_obstacle == kOpened || std::ranges::any_of(method.ops, is_in_call);
  });
}

std::pair<Graph, std::vector<size_t>> with_calls_closed(const Graph& graph) {
  Graph closed = graph;
  closed.ops.clear();
  if (closed.rewrite_obstacle == kOpened) closed.rewrite_obstacle.clear();
  std::vector<size_t> origins;
  std::set<ValueId> passed;
  for (size_t id = 0; id < graph.ops.size(); ++id) {
    const Op& op = graph.ops[id];
    const bool continues =
        is_in_call(op) && id > 0 && graph.ops[id - 1].instruction == op.instruction;
    if (!continues) {
      closed.ops.push_back(is_in_call(op) ? opaque_call(op) : op);
      origins.push_back(id);
    }
    if (!is_in_call(op)) continue;
    if (!continues) passed.clear();
    Op& call = closed.ops.back();
    const auto pass = [&](const std::vector<ValueId>& values, Attr::Type side,
                          std::vector<ValueId>& to) {
      for (const ValueId value : values) {
        if (graph[value].marks.inside_delegate || !passed.insert(value).second) continue;
        call.attrs.push_back(Attr::of_slot(side, to.size()));
        to.push_back(value);
      }
    };
    pass(op.inputs, Attr::Type::Input, call.inputs);
    pass(op.outputs, Attr::Type::Output, call.outputs);
  }
  return {std::move(closed), std::move(origins)};
}

}  // namespace modelwhy::vulkan
