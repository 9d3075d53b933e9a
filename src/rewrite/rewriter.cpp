#include "rewrite/rewriter.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/interrupt.h"
#include "formats/executorch/views.h"
#include "ir/ops/kernels.h"
#include "ir/ops/nodes.h"
#include "rewrite/dead_code.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kMostBytesGained = 1 << 20;

struct Rewrite {
  size_t place;
  std::vector<Op> ops;  // at least one
};

// Works from the back, so that an op moves at most once.
void splice(std::vector<Rewrite>& rewrites, std::vector<Op>& ops) {
  const auto old_size = std::ssize(ops);
  size_t added = 0;
  for (const Rewrite& rewrite : rewrites) added += rewrite.ops.size() - 1;
  ops.resize(ops.size() + added);
  auto from = ops.begin() + old_size;
  auto to = ops.end();
  for (Rewrite& rewrite : std::views::reverse(rewrites)) {
    const auto old = ops.begin() + static_cast<ptrdiff_t>(rewrite.place);
    to = to == from ? old + 1 : std::move_backward(old + 1, from, to);
    to = std::move_backward(rewrite.ops.begin(), rewrite.ops.end(), to);
    from = old;
  }
}

}  // namespace

Rewriter::Rewriter(Graph& graph, const Options& options, Ledger& ledger)
    : graph_(graph),
      options_(options),
      ledger_(ledger),
      flow_(graph),
      numerics_(graph, flow_),
      varying_(graph) {}

size_t Rewriter::sweep(const Pattern& pattern) {
  std::vector<Rewrite> rewrites;
  const auto spared = options_.skip.sites.find(ledger_.running->name);
  for (size_t id = 0; id < graph_.ops.size(); ++id) {
    stop_if_interrupted();
    if (spared != options_.skip.sites.end() && spared->second.contains(graph_.ops[id].origin))
      continue;
    if (try_pattern(pattern, graph_.ops[id])) {
      ledger_.rewrote(graph_.ops[id]);
      rewrites.push_back({id, std::move(ops_)});
    }
    ops_.clear();
  }
  if (rewrites.empty()) return 0;
  splice(rewrites, graph_.ops);
  remove_dead_code(graph_, flow_);  // old values keep their ids, and no rewrite has effects
  return rewrites.size();
}

bool Rewriter::has_replaced(const Pattern& pattern, const Op& op) {
  // One op that a pass did not foresee must not cost the user the repair of all others. It is
  // reported as the bug that it is, and fails any test.
  const auto report = [&](const std::exception& fault) {
    ledger_.faults.insert(
        fmt::format("{} on {}: {}", ledger_.running->name, op.name, fault.what()));
  };
  try {
    pattern(*this, op);
    for (size_t slot = 0; slot < op.outputs.size() && !replacements_.empty(); ++slot) {
      require(replacements_.contains(slot) || flow_.is_unused(op.outputs[slot]),
              "XNNPACK gives only one of its results, and another is used");
    }
    return !replacements_.empty();
  } catch (const Declined& declined) {
    ledger_.declined(op, declined.reason);
  } catch (const NotLiteral&) {
    ledger_.declined(op, kNotLiteral);
  } catch (const Error& fault) {
    report(fault);
  } catch (const std::logic_error& fault) {
    report(fault);
  }
  return false;
}

bool Rewriter::try_pattern(const Pattern& pattern, const Op& op) {
  if (op.outputs.empty() || flow_.has_effects(op)) return false;
  current_ = &op;
  first_new_value_ = static_cast<ValueId>(graph_.values.size());
  replacements_.clear();
  if (!has_replaced(pattern, op)) {
    for (auto id = static_cast<size_t>(first_new_value_); id < graph_.values.size(); ++id)
      graph_.values[id].data = {};
    return false;
  }

  pass_on_weight_marks(op);
  // A node that is only rebuilt keeps its place in the file, so that it does not count as removed.
  const auto heir = std::ranges::find_if(
      ops_, [&](const Op& made) { return made.def == op.def && made.kind == op.kind; });
  if (heir != ops_.end())
    std::tie(heir->instruction, heir->node, heir->origin) =
        std::tie(op.instruction, op.node, op.origin);

  for (const auto& [slot, value] : replacements_) {
    const bool is_last = value >= first_new_value_ && !graph_[value].is_constant() &&
                         op.outputs.size() == 1 && ops_.back().outputs[0] == value &&
                         ops_.back().kind != Kind::View;
    if (is_last) {
      ops_.back().outputs[0] = op.outputs[slot];
      // A view had no memory of its own. Only for a result does the caller lend some.
      if (op.kind == Kind::View && !flow_.is_returned(op.outputs[slot]))
        graph_[op.outputs[slot]].memory.planned = true;
    } else {
      ops_.push_back(executorch::view_op(value, op.outputs[slot]));
      ops_.back().origin = op.origin;
    }
  }
  return true;
}

// A new constant of a weight's size is that weight in another form.
void Rewriter::pass_on_weight_marks(const Op& op) {
  for (const ValueId input : op.inputs) {
    const Value& weight = graph_[input];
    if (!weight.marks.is_shared && !weight.marks.expanded) continue;
    for (ValueId id = first_new_value_; id < std::ssize(graph_.values); ++id) {
      Value& made = graph_[id];
      if (!made.is_constant() || made.elements() < weight.elements()) continue;
      made.marks.is_shared = made.marks.is_shared || weight.marks.is_shared;
      made.marks.expanded = made.marks.expanded || weight.marks.expanded;
    }
  }
}

ValueId Rewriter::add_constant(Value value) {
  value.storage = Storage::Constant;
  return graph_.add(std::move(value));
}

ValueId Rewriter::emit(Op op, std::span<const Value> results) {
  require(options_.allow_xnnpack || !op.is_xnnpack(), "the file was made for another backend");
  op.outputs.clear();
  for (const Value& result : results) {
    op.outputs.push_back(graph_.add({.dtype = result.dtype,
                                     .shape = result.shape,
                                     .dynamic = result.dynamic,
                                     .quantization = result.quantization,
                                     .literal = result.literal}));
  }
  const ValueId id = op.result();
  if (op.kind == Kind::View) view_roots_[id] = root(op.inputs[0]);
  if (op.origin < 0) op.origin = current_->origin;
  varying_.add(op);
  ops_.push_back(std::move(op));
  return id;
}

ValueId Rewriter::root(ValueId value) const {
  const auto found = view_roots_.find(value);
  return found == view_roots_.end() ? flow_.root(value) : found->second;
}

// `old` had memory of its own, and is about to share that of `value`.
void Rewriter::require_may_share(ValueId old, ValueId value) const {
  const ValueId owner = root(value);
  const bool is_computed = graph_[owner].storage == Storage::Computed;
  if (owner >= first_new_value_ && is_computed) return;
  constexpr std::string_view kNeedsOwnMemory = "its result needs memory of its own";
  // Neither may be written later, and a result must not be the caller's own argument.
  require(flow_.is_stable(owner), kNeedsOwnMemory);
  require(flow_.is_stable(old) || (is_computed && owner == value && flow_.has_one_use(owner) &&
                                   std::ranges::count(current_->inputs, owner) > 0),
          kNeedsOwnMemory);
  require(
      !flow_.shares_returned_memory(old) || (is_computed && !flow_.shares_returned_memory(owner)),
      kNeedsOwnMemory);
}

void Rewriter::replace(ValueId value, size_t slot) {
  const ValueId old = current_->outputs.at(slot);
  const Value& wanted = graph_[old];
  require(wanted.is_tensor() && wanted.dtype == graph_[value].dtype &&
              wanted.shape == graph_[value].shape,
          "the new ops would give another type or shape");
  require(wanted.same_quantization(graph_[value]), "the new ops would give another quantization");
  if (graph_[value].is_constant() && value >= first_new_value_) {
    // Only fold_constants, which has a budget, stores a result that is much larger than its
    // sources.
    int64_t growth = wanted.bytes();
    for (const ValueId input : current_->inputs) growth -= graph_[input].bytes();
    require(growth <= kMostBytesGained, kTooLarge);
  }

  const bool is_written_directly = value >= first_new_value_ && root(value) == value &&
                                   !graph_[value].is_constant() && current_->outputs.size() == 1 &&
                                   ops_.back().outputs[0] == value;
  if (!is_written_directly && root(value) != flow_.root(old)) {
    if (executorch::may_be_lent(graph_, flow_, old) && current_->kind != Kind::View) {
      require(root(value) >= first_new_value_ && current_->outputs.size() == 1 && !wanted.dynamic &&
                  is_movable_by_node(wanted),
              "its result needs memory of its own");
      return replace(emit(executorch::xnn_op(Xnn::StaticReshape, {value},
                                             {Attr::of_ints("new_shape", wanted.shape)}),
                          wanted),
                     slot);
    }
    require_may_share(old, value);
    // et_view cannot change a dim order.
    const bool needs_instruction = wanted.dynamic || graph_[value].dynamic ||
                                   executorch::may_be_lent(graph_, flow_, root(value));
    require(!needs_instruction || wanted.dim_order == graph_[value].dim_order, kHasDimOrder);
  }
  replacements_[slot] = value;
}

}  // namespace modelwhy::passes
