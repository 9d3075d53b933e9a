// With the inputs fixed, every size that follows from them is known, and what is computed from
// sizes and constants alone is computed here, once.

#include <algorithm>

#include "base/error.h"
#include "evaluate/error.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/shapes.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

// A mask over 1,024 tokens. Anything larger is cheaper to compute than to store.
constexpr int64_t kMostFolded = 1 << 20;
// In one function, once for what follows from sizes and once for what may meet it. Lists of sizes
// are not counted, since the shapes after them hang on them.
constexpr int64_t kMostFoldedInAll = 1 << 26;
constexpr int64_t kLongestSizes = 2 * kHighestRank;
// The multiply-adds of a product or window, at worst.
constexpr double kMostProducts = 0x1p32;

class Freezer {
 public:
  Freezer(Function& function, RegionVerifier& checks)
      : function_(function), graph_(function.graph), checks_(checks), run_(function.graph) {}

  size_t freeze() {
    const std::set<ValueId> dead_before = unused_values(graph_);
    for (const ValueId id : graph_.inputs) {
      if (graph_[id].sizing.free_axes.empty()) continue;
      if (!graph_[id].sizing.sized)
        fail("input '{0}' has no default shape; give one with --shape {0}=...", graph_[id].name);
      fix(id, graph_[id].shape);
    }
    size_t count = affected_.size();
    if (count == 0) return 0;
    function_.is_frozen = true;
    for (Op& op : graph_.ops) {
      if (std::ranges::none_of(op.inputs, [&](ValueId id) { return affected_.contains(id); })) {
        compute_small_constant(op);
        continue;
      }
      within(fmt::format("at this shape, {} '{}' does not fit", op.type, name_of(op)),
             [&] { size_outputs(op); });
      count += fold(op) ? 1 : 0;
    }
    remove_unused(graph_, dead_before);
    return count;
  }

 private:
  std::string name_of(const Op& op) const {
    return op.outputs.empty() ? "" : graph_[op.outputs[0]].name;
  }

  void fix(ValueId id, const Ints& shape) {
    Value& value = graph_[id];
    bool agrees = shape.size() == value.rank();
    for (int64_t axis = 0; agrees && axis < std::ssize(shape); ++axis)
      agrees =
          shape[axis] == value.shape[axis] || std::ranges::count(value.sizing.free_axes, axis) > 0;
    if (!agrees)
      fail("it gives {}, but the model says {}", format_shape(shape), format_shape(value.shape));
    if (!value.sizing.free_axes.empty()) affected_.insert(id);
    value.shape = shape;
    value.sizing.free_axes.clear();
    value.sizing.sized = true;
  }

  void size_outputs(const Op& op) {
    const auto shapes = if_known([&] { return infer_shapes(Node(graph_, op)); });
    for (size_t i = 0; shapes && i < op.outputs.size(); ++i) {
      if (graph_[op.outputs[i]].is_tensor()) fix(op.outputs[i], (*shapes)[i]);
    }
  }

  bool can_compute(const Op& op) const {
    const auto is_small = [&](ValueId id) {
      const Value& value = graph_[id];
      return value.is_tensor() && value.sizing.free_axes.empty() &&
             extent_of(value.shape) <= kMostFolded;
    };
    const auto is_known = [&](ValueId id) {
      const bool needs_only_shape = op.type == "shape" && graph_[id].sizing.free_axes.empty();
      return needs_only_shape || run_.has(id);
    };
    const Family family = family_of(op.type);
    return op.pure && op.type != "const" && family != Family::Random && family != Family::Weight &&
           std::ranges::all_of(op.outputs, is_small) && std::ranges::all_of(op.inputs, is_known);
  }

  void compute(const Op& op, int64_t& spent) {
    int64_t made = 0;
    int64_t read = 0;
    for (const ValueId id : op.outputs) made += graph_[id].elements();
    for (const ValueId id : op.inputs) read = std::max(read, graph_[id].elements());
    if (op.type == "shape") read = 0;
    const Family family = family_of(op.type);
    const bool multiplies = is_contraction(family) || family == Family::Pool;
    if (multiplies && static_cast<double>(made) * static_cast<double>(read) > kMostProducts)
      fail("it is too much work to fold");
    if (const int64_t cost = std::max(made, read); cost > kLongestSizes) {
      if (cost > kMostFoldedInAll - spent) fail("folding has used up its budget");
      spent += cost;
    }
    run_.step(op);
  }

  // Such an op stays as it is, but the sizes may meet its result.
  void compute_small_constant(const Op& op) {
    try {
      if (can_compute(op)) compute(op, spent_aside_);
    } catch (const Error&) {  // then neither is anything folded that needs it
    }
  }

  bool fold(Op& op) {
    if (!can_compute(op)) return false;
    try {
      compute(op, spent_);
    } catch (const Error& error) {
      checks_.leave_alone(name_of(op), error.what());
      return false;
    }
    for (const ValueId id : op.outputs) {
      // The reader has worked out the small ones with code of its own.
      if (!graph_[id].data.empty()) {
        checks_.judge(graph_[id].name, error_between(graph_[id], run_[id]), 0);
        ++checks_.regions;
      }
      graph_[id].data = run_[id].data;
      affected_.insert(id);
    }
    const ValueId id = op.outputs[0];
    if (op.outputs.size() > 1 || std::ranges::count(graph_.outputs, id) > 0) return false;
    graph_[id].storage = Storage::Constant;
    op = {.type = "const", .outputs = {id}};
    return true;
  }

  Function& function_;
  Graph& graph_;
  RegionVerifier& checks_;
  Run run_;
  int64_t spent_ = 0;
  int64_t spent_aside_ = 0;
  std::set<ValueId> affected_;  // whose shape or contents have become known
};

}  // namespace

size_t freeze(Function& function, RegionVerifier& checks) {
  return Freezer(function, checks).freeze();
}

}  // namespace modelwhy::coreml
