#include "formats/executorch/partition.h"

#include <algorithm>
#include <map>
#include <set>

#include "formats/executorch/joins.h"
#include "formats/executorch/schedule.h"
#include "formats/executorch/views.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

// Works out what one stage takes, computes and gives.
class CallBuilder {
 public:
  CallBuilder(const Graph& graph, const Dataflow& flow, const Stage& stage)
      : graph_(graph), flow_(flow), stage_(stage) {
    for (const OpId id : stage.ops) {
      if (graph.ops[id].is_xnnpack()) members_.insert(id);
    }
    for (const OpId id : members_) {
      add_node(graph.ops[id]);
      for (const ValueId output : graph.ops[id].outputs) {
        if (graph[output].memory.overwrites != kNoValue || is_needed_outside(output))
          outputs_.push_back(output);
      }
    }
  }

  // Appends the call, and the views of its results that later ops read.
  void emit(std::vector<Op>& ops, HeldData& held) const {
    if (!outputs_.empty()) {
      Op call{.type = "delegate",
              .name = std::string(kXnnpackBackend),
              .kind = Kind::Delegate,
              .backend = std::string(kXnnpackBackend),
              .inputs = inputs_,
              .outputs = outputs_};
      for (size_t i = 0; i < inputs_.size(); ++i)
        call.attrs.push_back(Attr::of_slot(Attr::Type::Input, i));
      for (size_t i = 0; i < outputs_.size(); ++i)
        call.attrs.push_back(Attr::of_slot(Attr::Type::Output, i));
      call.payload = std::make_shared<Payload>(
          Payload{write_xnn_blob(graph_, nodes_, inputs_, outputs_, held), {}, weight_bytes_});
      ops.push_back(std::move(call));
    }
    for (const OpId id : stage_.ops) {
      const Op& view = graph_.ops[id];
      if (members_.contains(id)) continue;
      const ValueId base = behind_views(view.outputs[0]);
      if (!members_.contains(flow_.producer(base)) || std::ranges::count(outputs_, base) > 0)
        ops.push_back(view);
    }
  }

 private:
  bool floats(OpId id) const {
    return id != kNoOp && is_floating_view(graph_, flow_, graph_.ops[id]);
  }

  ValueId behind_views(ValueId value) const {
    while (floats(flow_.producer(value))) value = graph_.ops[flow_.producer(value)].inputs[0];
    return value;
  }

  bool is_needed_outside(ValueId value) const {
    return flow_.is_returned(value) || std::ranges::any_of(flow_.consumers(value), [&](OpId id) {
             const Op& op = graph_.ops[id];
             const bool passes_on =
                 floats(id) || (op.is_xnnpack() && cannot_leave_delegate(graph_[op.outputs[0]]));
             return passes_on ? is_needed_outside(op.outputs[0]) : !members_.contains(id);
           });
  }

  void add_node(const Op& op) {
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (is_held_by_blob(graph_, op, slot)) {
        weight_bytes_ += graph_[op.inputs[slot]].bytes();
      } else {
        make_available(op.inputs[slot]);
      }
    }
    nodes_.push_back(op);
    available_.insert(op.outputs.begin(), op.outputs.end());
  }

  void make_available(ValueId value) {
    if (available_.contains(value)) return;
    const ValueId base = behind_views(value);
    if (cannot_leave_delegate(graph_[value])) {
      add_node(graph_.ops.at(flow_.producer(value)));
    } else if (members_.contains(flow_.producer(base))) {
      Op reshape =
          xnn_op(Xnn::StaticReshape, {base}, {Attr::of_ints("new_shape", graph_[value].shape)});
      reshape.outputs = {value};
      add_node(reshape);
    } else {
      inputs_.push_back(value);
      available_.insert(value);
    }
  }

  const Graph& graph_;
  const Dataflow& flow_;
  const Stage& stage_;
  std::set<OpId> members_;
  std::set<ValueId> available_;
  std::vector<Op> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  int64_t weight_bytes_ = 0;
};

// Calls with one payload are written as one delegate, which is loaded once.
void share_equal_blobs(std::vector<Op>& ops) {
  std::map<std::string_view, std::shared_ptr<const Payload>> blobs;
  for (Op& op : ops) {
    if (op.kind == Kind::Delegate && op.instruction < 0 && op.backend == kXnnpackBackend)
      op.payload = blobs.try_emplace(op.payload->data.text(), op.payload).first->second;
  }
}

}  // namespace

void form_delegate_calls(Graph& graph, HeldData& held) {
  float_reshapes(graph);
  copy_unplaced_parts(graph);
  const Dataflow flow(graph);
  std::vector<Op> ops;
  for (const Stage& stage : schedule(graph, flow)) {
    if (stage.is_xnnpack) {
      CallBuilder(graph, flow, stage).emit(ops, held);
    } else {
      for (const OpId id : stage.ops) ops.push_back(graph.ops[id]);
    }
  }
  share_equal_blobs(ops);
  graph.ops = std::move(ops);
}

size_t count_xnnpack_calls(Graph graph) {
  float_reshapes(graph);
  return std::ranges::count_if(schedule(graph, Dataflow(graph)), &Stage::is_xnnpack);
}

}  // namespace modelwhy::executorch
