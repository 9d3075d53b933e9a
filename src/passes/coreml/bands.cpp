// Activations that are reported to fail the Neural Engine's compiler, or that are longer than it
// takes, are made in bands along the first spatial axis. analysis/strips.h says how.

#include <algorithm>
#include <cmath>

#include "analysis/strips.h"
#include "formats/coreml/read/axes.h"
#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

using analysis::Slide;
using analysis::Strip;

constexpr size_t kAxis = 2;
constexpr int64_t kMostBands = 64;
constexpr double kMostWork = 1.5;  // with the overlap. A run ends before it takes more

// By a whole factor.
std::optional<Slide> enlargement_of(const Node& node) {
  const int64_t from = node.shape()[kAxis];
  const int64_t to = node.output().shape[kAxis];
  return to % from == 0 ? std::optional(Slide{{}, to / from}) : std::nullopt;
}

std::optional<Slide> slide_of(const Node& node) {
  const std::string& type = node.type();
  const auto rank = std::ssize(node.output().shape);
  if (rank <= static_cast<int64_t>(kAxis) || !build::is_fixed(node) ||
      node.output().elements() == 0)
    return {};
  if (type == "conv" || type == "max_pool" || type == "avg_pool" || type == "conv_transpose") {
    const Window w = windows_of(node)[0];
    return Slide::of({w.size, w.stride, w.dilation, w.before, w.after}, type == "conv_transpose");
  }
  if (type == "pad") {
    const Ints amounts = left_padded(node.ints("pad"), 2 * rank, 0);
    return Slide::of({.before = amounts[2 * kAxis], .after = amounts[2 * kAxis + 1]});
  }
  if (type == "pixel_shuffle" || type == "depth_to_space" || type == "upsample_nearest_neighbor")
    return enlargement_of(node);
  if (type == "concat" || type == "split") {
    const bool is_across = axis_in(rank, node.integer("axis")) != kAxis && !node.flag("interleave");
    return is_across ? std::optional(Slide()) : std::nullopt;
  }
  const bool is_elementwise = node.family() >= Family::Unary && node.family() <= Family::Cast;
  return is_elementwise || type == "batch_norm" ? std::optional(Slide()) : std::nullopt;
}

// The operands that have the axis, with its place in each.
std::map<ValueId, size_t> cut_operands(const Graph& graph, const Op& op) {
  const size_t from_end = graph[op.outputs[0]].rank() - kAxis;
  std::map<ValueId, size_t> operands;
  for (const char* name : {"x", "y", "a", "b", "cond", "values"}) {
    const Attr* argument = op.find(name);
    for (const Attr& item : argument == nullptr       ? std::vector<Attr>()
                            : argument->items.empty() ? std::vector{*argument}
                                                      : argument->items) {
      const ValueId id = op.inputs.at(item.integer);
      const Ints& shape = graph[id].shape;
      if (shape.size() >= from_end && shape[shape.size() - from_end] > 1)
        operands[id] = shape.size() - from_end;
    }
  }
  return operands;
}

struct BandedRun {
  std::vector<ValueId> ops;  // their first results
  std::map<ValueId, Strip> operands;
  std::map<ValueId, Strip> made;
  analysis::Reach reach;
  double excess = 0;  // of the largest tensor that it makes, over the limits
  int64_t bands = 0;

  bool take(const Graph& graph, const Op& op, const AneLimits& limits) {
    const std::optional<Slide> slide =
        if_known([&] { return slide_of(Node(graph, op)); }).value_or(std::nullopt);
    const std::map<ValueId, size_t> cut =
        slide ? cut_operands(graph, op) : std::map<ValueId, size_t>();
    const auto known =
        std::ranges::find_if(cut, [&](const auto& one) { return made.contains(one.first); });
    if (!slide || cut.empty() || (known == cut.end() && !ops.empty())) return false;
    Strip result =
        ops.empty() ? Strip{kAxis} : made.at(known->first).scaled(kAxis, slide->up, slide->down);
    const int64_t size = graph[op.outputs[0]].shape[kAxis];
    for (const ValueId input : op.inputs) {
      if (made.contains(input) && !cut.contains(input)) return false;
    }
    for (const auto& [input, axis] : cut) {
      const Strip wanted = result.scaled(axis, slide->down, slide->up);
      const Strip& source =
          made.contains(input) ? made.at(input) : operands.try_emplace(input, wanted).first->second;
      if (!source.runs_with(wanted) || graph[input].marks.expanded) return false;
      reach.include(source, graph[input].shape[axis]);
      result.follow(*slide, size, source, graph[input].shape[axis]);
    }
    reach.include(result, size);
    const int64_t longest = graph[op.outputs[0]].rank() == kAxis + 1 ? limits.width : limits.axis;
    for (const ValueId output : op.outputs) {
      made[output] = result;
      excess = std::max({excess, bytes_in(graph[output]) / (kLargeActivationBytes - 1),
                         static_cast<double>(size) / static_cast<double>(longest)});
    }
    ops.push_back(op.outputs[0]);
    for (bands = 2; bands <= kMostBands && reach.share_for(bands) * excess > 1;) ++bands;
    return bands <= kMostBands && reach.cut_for(bands) > 0 &&
           reach.share_for(bands) * static_cast<double>(bands) <= kMostWork;
  }
};

// By the result of each. A run ends where nothing else that it made is still needed.
std::map<ValueId, BandedRun> runs_in(const Graph& graph, const AneLimits& limits) {
  std::map<ValueId, size_t> last_reads;
  for (size_t at = 0; at < graph.ops.size(); ++at) {
    for (const ValueId input : graph.ops[at].inputs) last_reads[input] = at;
  }
  for (const ValueId output : graph.outputs) last_reads[output] = graph.ops.size();
  std::map<ValueId, BandedRun> runs;
  for (size_t first = 0; first < graph.ops.size(); ++first) {
    BandedRun run;
    std::optional<BandedRun> best;
    for (size_t at = first; at < graph.ops.size(); ++at) {
      const Op& op = graph.ops[at];
      if (!run.ops.empty() && !op.outputs.empty() && is_weight(graph[op.outputs[0]])) continue;
      const bool was_too_large = run.excess > 1;
      if (op.outputs.empty() || !run.take(graph, op, limits)) break;
      const bool ends =
          op.outputs.size() == 1 && std::ranges::all_of(run.made, [&](const auto& one) {
            return one.first == op.outputs[0] || last_reads[one.first] <= at;
          });
      if (!ends || !was_too_large) continue;
      best = run;
      first = at;
    }
    if (best) runs[best->ops.back()] = std::move(*best);
  }
  return runs;
}

void redo(Editor& editor, const Node& node, std::map<ValueId, ValueId>& names) {
  const Op old = node.op();  // NOLINT(*-unnecessary-copy-*): building adds ops
  const auto renamed = [&](ValueId id) { return names.contains(id) ? names.at(id) : id; };
  if (old.type == "split") {
    const int64_t axis = axis_in(std::ssize(node.shape()), node.integer("axis"));
    int64_t start = 0;
    for (const ValueId output : old.outputs) {
      const int64_t size = editor.graph()[output].shape[axis];
      names[output] = build::slice(editor, renamed(old.input("x")), axis,
                                   std::exchange(start, start + size), size);
    }
    return;
  }
  Op op = old;
  std::ranges::transform(old.inputs, op.inputs.begin(), renamed);
  build::Replaced replaced;
  if (node.has("output_shape")) {
    Ints shape = node.output().shape;
    shape[kAxis] -=
        (node.shape()[kAxis] - editor.graph()[op.input("x")].shape[kAxis]) * node.strides()[0];
    replaced.emplace_back("output_shape", editor.numbers(DType::I32, shape));
  }
  names[old.outputs[0]] = build::redone(editor, Node(editor.graph(), op), replaced);
}

void build_in_bands(Editor& editor, const BandedRun& run) {
  const int64_t shorter_by = run.reach.cut_for(run.bands);
  const Strip& last = run.made.at(run.ops.back());
  std::vector<ValueId> pieces;
  int64_t rows = 0;
  for (const int64_t start : run.reach.starts_for(run.bands)) {
    std::map<ValueId, ValueId> names;
    for (const auto& [old, strip] : run.operands) {
      const ValueId operand = editor.current(old);
      names[operand] =
          build::slice(editor, operand, static_cast<int64_t>(strip.axis), strip.rows_in(start),
                       editor.graph()[operand].shape[strip.axis] - strip.rows_in(shorter_by));
    }
    for (const ValueId result : run.ops) redo(editor, editor.source(result).value(), names);
    const ValueId window = names.at(run.ops.back());
    const int64_t from = rows - last.rows_in(start);
    const int64_t size =
        editor.graph()[window].shape[kAxis] - (start == shorter_by ? 0 : last.tail) - from;
    pieces.push_back(build::slice(editor, window, kAxis, from, size));
    rows += size;
  }
  editor.replace_with(build::concat(editor, pieces, kAxis));
}

}  // namespace

size_t compute_in_bands(Function& function, RegionVerifier& checks, const AneLimits& limits) {
  const std::map<ValueId, BandedRun> runs = runs_in(function.graph, limits);
  return Editor::sweep(function, checks, [&](Editor& editor, const Node& node) {
    const auto run = runs.find(node.op().outputs[0]);
    if (run != runs.end()) build_in_bands(editor, run->second);
  });
}

}  // namespace modelwhy::coreml
