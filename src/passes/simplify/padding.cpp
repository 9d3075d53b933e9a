// An encoder that was exported at a fixed length runs at the real one. Each call finds, in the
// masks that its layers really apply, the last position that any row still reads, and cuts its
// tensors there. So any mask stays right: one with holes or on the left hides less, and one that is
// all off, under which a softmax weighs all positions alike, hides nothing.

#include "passes/simplify/padding.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/kernels.h"
#include "rewrite/parts.h"

namespace modelwhy::passes {
namespace {

// A key gets no weight if its mask is this far below its row's largest, whatever the scores.
constexpr double kHidingGap = 10 * kLargestModerate;

// Of each column of a matrix.
ValueId column_maxima(Rewriter& r, ValueId matrix) {
  const Ints shape = r[matrix].shape;
  if (shape[0] == 1) return matrix;
  const ValueId image = reshape(r, matrix, {1, shape[0], 1, shape[1]});
  return reshape(r,
                 node(r, Xnn::MaxPooling2d, {image}, PoolOp::attributes({shape[0], shape[0]}, {})),
                 {1, shape[1]});
}

// For each position, whether the gate hides it from all rows.
ValueId hidden_by(Rewriter& r, const Gate& gate) {
  const ValueId raised =
      gate.floor == kNoValue ? gate.mask : binary(r, Xnn::Maximum, gate.mask, gate.floor);
  const Value& mask = r[raised];
  const size_t axis = gate.is_added ? mask.rank() - 1 : gate.axis;
  const int64_t length = mask.shape[axis];
  const int64_t count = mask.elements() / length;
  const ValueId rows = reshape(r, swap_axes(r, raised, axis, mask.rank() - 1), {count, length});
  if (!gate.is_added)
    return less_than(r, column_maxima(r, node(r, Xnn::Abs, {rows})),
                     scalar(r, std::numeric_limits<float>::min()));
  const ValueId of_rows = reshape(r, column_maxima(r, swap_axes(r, rows, 0, 1)), {count, 1});
  const ValueId lowest = node(r, Xnn::Negate, {column_maxima(r, node(r, Xnn::Negate, {of_rows}))});
  return less_than(r, column_maxima(r, rows), add(r, clamp(r, lowest, -INFINITY, 0), -kHidingGap));
}

ValueId real_length(Rewriter& r, const Padding& padding, OpId here) {
  const auto least = static_cast<double>(padding.demand.least_length());
  std::vector<double> ends;
  for (int64_t end = 1; end <= padding.length; ++end)
    ends.push_back(std::max(static_cast<double>(end), least));
  const ValueId if_read = constant(r, DType::I64, {padding.length}, ends);
  ValueId lengths = constant(r, DType::I64, {1}, {least});
  for (const Gate& gate : padding.gates) {
    for (const ValueId part : {gate.mask, gate.floor}) {
      const OpId maker = r.flow().producer(part);
      require(maker < here && padding.demand.narrowed(maker) == nullptr,
              "a mask is known only after the work that it hides");
    }
    lengths = where(r, hidden_by(r, gate), lengths, if_read);
  }
  return largest_as_size(r, lengths);
}

// The op is one that makes its whole result from unpadded tensors, or gives an unpadded output.
ValueId from_unpadded(Rewriter& r, const Op& op, const Demand::Work& work, PartBuilder& parts) {
  if (std::ranges::any_of(work.made, &Range::is_unpadded))
    return parts.padded_part(r, op.result(), work.made);
  if (op.kind != Kind::Binary) return parts.result_of(r, op, work);
  std::vector<ValueId> inputs = op.inputs;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (work.read[slot] != whole_of(r[inputs[slot]]))
      inputs[slot] = parts.padded_part(r, inputs[slot], work.read[slot]);
  }
  return rebuilt(r, op, inputs);
}

// Moves the ops that make the masks to the front, as far as they may move.
void hoist_gates(Graph& graph, const std::set<Gate>& gates) {
  const Dataflow flow(graph);
  std::vector<bool> goes_first(graph.values.size());
  for (const Gate& gate : gates) {
    goes_first[gate.mask] = true;
    if (gate.floor != kNoValue) goes_first[gate.floor] = true;
  }
  const auto makes_mask = [&](const Op& op) {
    return std::ranges::any_of(op.outputs, [&](ValueId output) { return goes_first[output]; });
  };
  for (const Op& op : std::views::reverse(graph.ops)) {
    if (!makes_mask(op)) continue;
    if (!flow.is_movable(op)) return;
    for (const ValueId input : op.inputs) goes_first[input] = true;
  }
  std::ranges::stable_partition(graph.ops, makes_mask);
}

// Returns how many results were replaced, if that is all. Else the old layers would stay beside the
// new.
size_t cut_to_real_length(Graph& graph, const Options& options, Ledger& ledger) {
  Rewriter rewriter(graph, options, ledger);
  const std::optional<Padding> padding =
      find_padding(graph, rewriter.flow(), options.allow_padding);
  if (!padding) return 0;
  std::map<OpId, const Demand::Work*> ends;
  for (OpId id = 0; id < std::ssize(graph.ops); ++id) {
    const Demand::Work* work = padding->demand.narrowed(id);
    if (work == nullptr || !rewriter.flow().is_returned(graph.ops[id].result()))
      work = padding->demand.reading_narrowed(id);
    if (work != nullptr) ends[id] = work;
  }
  PartBuilder parts(padding->demand);
  ValueId length = kNoValue;
  const size_t count = rewriter.sweep([&](Rewriter& r, const Op& op) {
    const auto end = ends.find(static_cast<OpId>(&op - graph.ops.data()));
    if (end == ends.end()) return;
    parts.begin();
    parts.length = length != kNoValue ? length : real_length(r, *padding, end->first);
    parts.replace(r, op, from_unpadded(r, op, *end->second, parts));
    length = parts.length;
  });
  return count == ends.size() ? count : 0;
}

size_t skip_padding(Graph& graph, const Options& options, Ledger& ledger) {
  if (std::ranges::count(graph.ops, Kind::Softmax, &Op::kind) == 0 || !may_find_length(options))
    return 0;
  const std::optional<Padding> padding =
      find_padding(graph, Dataflow(graph), options.allow_padding);
  if (!padding) return 0;
  Graph trial = graph;
  hoist_gates(trial, padding->gates);
  const size_t count = cut_to_real_length(trial, options, ledger);
  if (count > 0) graph = std::move(trial);
  return count;
}

}  // namespace

const Pass kPadding = {
    .info = {.name = "padding",
             .description = "results computed at the real length of a padded input",
             .phase = Phase::Simplify,
             .exactness = Exactness::Rounding,
             .repairs = "padded-length"},
    .body = skip_padding};

}  // namespace modelwhy::passes
