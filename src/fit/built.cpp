// Between two bands stands a small call that trims the results of one and cuts the operands of the
// next. So the bands themselves have no offsets in them, and are all the same calls.

#include <algorithm>

#include "fit/scheme.h"
#include "formats/executorch/pointer_tables.h"
#include "ir/ops/kernels.h"
#include "ir/ops/views.h"

namespace modelwhy::fit {
namespace {

class SchemeBuilder {
 public:
  explicit SchemeBuilder(Graph& graph) : graph_(graph), flow_(graph) {}

  std::vector<Op> ops_of(const std::vector<Step>& steps) && {
    for (const Step& step : steps) {
      ++stretch_;
      if (step.run.axis) {
        add_bands(step, *step.run.axis);
      } else {
        for (OpId id = step.run.first; id < step.run.end; ++id) add(graph_.ops[id]);
      }
    }
    return std::move(ops_);
  }

 private:
  using Renaming = std::map<ValueId, ValueId>;

  // The pieces of a result so far.
  struct Pieces {
    int64_t rows = 0;
    std::vector<std::vector<ValueId>> by_plane;  // if they are joined in place
    // Else. A node joins at most five, and a tree of nodes in one call would need a workspace for
    // the whole. So they are joined as they come.
    std::vector<std::pair<ValueId, int>> with_depths;
  };

  void add(Op op) {
    op.stretch = stretch_;
    ops_.push_back(std::move(op));
  }

  ValueId like(ValueId model, size_t axis, int64_t size) {
    Value value{.dtype = graph_[model].dtype,
                .shape = graph_[model].shape,
                .quantization = graph_[model].quantization};
    value.shape[axis] = size;
    return graph_.add(std::move(value));
  }

  ValueId add_node(Xnn type, std::vector<ValueId> inputs, std::vector<Attr> attrs, ValueId result) {
    Op node = executorch::xnn_op(type, std::move(inputs), std::move(attrs));
    node.outputs = {result};
    node.origin = origin_;
    add(std::move(node));
    return result;
  }

  ValueId crop(ValueId whole, const Ints& offsets, const Ints& shape) {
    if (shape == graph_[whole].shape) return whole;
    const ValueId part = like(whole, 0, shape[0]);
    graph_[part].shape = shape;
    return add_node(Xnn::StaticSlice, {whole},
                    {Attr::of_ints("offsets", offsets), Attr::of_ints("sizes", shape)}, part);
  }

  ValueId cut(ValueId whole, size_t axis, int64_t start, int64_t size) {
    Ints offsets(graph_[whole].rank());
    Ints shape = graph_[whole].shape;
    offsets[axis] = start;
    shape[axis] = size;
    return crop(whole, offsets, shape);
  }

  // Once for each position of the axes before `axis`.
  void cut_planes(Pieces& pieces, ValueId window, size_t axis, int64_t start, int64_t size) {
    const Ints whole = graph_[window].shape;
    pieces.by_plane.resize(
        element_count({whole.begin(), whole.begin() + static_cast<ptrdiff_t>(axis)}));
    for (int64_t plane = 0; plane < std::ssize(pieces.by_plane); ++plane) {
      Ints offsets(whole.size());
      Ints shape = whole;
      offsets[axis] = start;
      shape[axis] = size;
      int64_t rest = plane;
      for (size_t outer = axis; outer-- > 0; rest /= whole[outer]) {
        offsets[outer] = rest % whole[outer];
        shape[outer] = 1;
      }
      pieces.by_plane[plane].push_back(crop(window, offsets, shape));
    }
  }

  // Into `result`, or into a new tensor.
  void join_last(Pieces& pieces, size_t count, size_t axis, ValueId result = kNoValue) {
    constexpr std::array kJoins = {Xnn::Concatenate2, Xnn::Concatenate3, Xnn::Concatenate4,
                                   Xnn::Concatenate5};
    auto& all = pieces.with_depths;
    std::vector<ValueId> parts;
    int64_t rows = 0;
    for (size_t at = all.size() - count; at < all.size(); ++at)
      rows += graph_[parts.emplace_back(all[at].first)].shape[axis];
    if (result == kNoValue) result = like(parts[0], axis, rows);
    add_node(kJoins.at(count - 2), parts, {Attr::of_int("axis", static_cast<int64_t>(axis))},
             result);
    all.resize(all.size() - count + 1);
    all.back() = {result, all.back().second + 1};
  }

  void join_equals(Pieces& pieces, size_t axis) {
    constexpr size_t kMost = executorch::kMaxConcatInputs;
    const auto& all = pieces.with_depths;
    while (all.size() >= kMost && all[all.size() - kMost].second == all.back().second) {
      join_last(pieces, kMost, axis);
      ++stretch_;
    }
  }

  void join_all(Pieces& pieces, size_t axis, ValueId result) {
    constexpr size_t kMost = executorch::kMaxConcatInputs;
    for (const auto& all = pieces.with_depths; all.size() > kMost; ++stretch_)
      join_last(pieces, std::min(kMost, all.size() - kMost + 1), axis);
    // It may have been a view.
    graph_[result].memory.planned =
        !flow_.is_returned(result) || graph_[flow_.root(result)].memory.planned;
    if (pieces.by_plane.empty()) return join_last(pieces, pieces.with_depths.size(), axis, result);
    std::vector<ValueId> parts;
    for (const std::vector<ValueId>& plane : pieces.by_plane)
      parts.insert(parts.end(), plane.begin(), plane.end());
    Op join = executorch::join_op(std::move(parts), result);
    join.origin = origin_;
    add(std::move(join));
  }

  void add_window(const Band& band, const Run& run, int64_t shorter_by, Renaming& names) {
    ++stretch_;
    for (OpId id = run.first; id < run.end; ++id) {
      if (!band.is_cut(id)) continue;
      Op op = graph_.ops[id];
      for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
        if (band.reads_window(id, slot)) op.inputs[slot] = names.at(op.inputs[slot]);
      }
      const Strip& strip = band.made().at(op.result());
      const int64_t size = graph_[op.result()].shape[strip.axis] - strip.rows_in(shorter_by);
      for (ValueId& output : op.outputs) output = names[output] = like(output, strip.axis, size);
      if (op.kind == Kind::View) op = executorch::view_op(op.operand(), op.result());
      set_result_shape(op, graph_[op.result()].shape);
      op.origin = graph_.ops[id].origin;
      op.is_repeated = true;
      add(std::move(op));
    }
    ++stretch_;
  }

  void add_bands(const Step& step, size_t axis) {
    const Run& run = step.run;
    Band band(graph_, flow_, run.first, axis);
    while (band.end() < run.end) band.extend();
    origin_ = graph_.ops[run.first].origin;
    for (OpId id = run.first; id < run.end; ++id) {
      if (!band.is_cut(id)) add(graph_.ops[id]);
    }
    ++stretch_;
    const int64_t shorter_by = run.reach.cut_for(step.bands);
    std::map<ValueId, Pieces> results;
    for (const int64_t start : run.reach.starts_for(step.bands)) {
      Renaming names;
      for (const auto& [operand, strip] : band.operands()) {
        names[operand] = cut(operand, strip.axis, strip.rows_in(start),
                             graph_[operand].shape[strip.axis] - strip.rows_in(shorter_by));
      }
      add_window(band, run, shorter_by, names);
      const bool is_last = start == shorter_by;
      for (const ValueId result : band.results()) {
        const Strip& strip = band.made().at(result);
        Pieces& pieces = results[result];
        const int64_t from = pieces.rows - strip.rows_in(start);
        const int64_t size =
            graph_[names.at(result)].shape[strip.axis] - (is_last ? 0 : strip.tail) - from;
        if (is_joined_in_place(graph_, flow_, result, strip.axis)) {
          cut_planes(pieces, names.at(result), strip.axis, from, size);
        } else {
          pieces.with_depths.emplace_back(cut(names.at(result), strip.axis, from, size), 0);
        }
        pieces.rows += size;
      }
      for (auto& [result, pieces] : results) {
        if (!is_last) join_equals(pieces, band.made().at(result).axis);
      }
    }
    ++stretch_;
    for (auto& [result, pieces] : results) join_all(pieces, band.made().at(result).axis, result);
  }

  Graph& graph_;
  const Dataflow flow_;
  std::vector<Op> ops_;
  int32_t stretch_ = 0;
  OpId origin_ = kNoOp;
};

}  // namespace

Graph built(Graph graph, const Scheme& scheme) {
  for (const OpId id : scheme.transient_tables) executorch::make_table_transient(graph.ops[id]);
  graph.ops = SchemeBuilder(graph).ops_of(scheme.steps);
  return graph;
}

}  // namespace modelwhy::fit
