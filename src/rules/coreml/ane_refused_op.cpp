#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "passes/coreml/build.h"
#include "passes/coreml/matchers.h"
#include "rules/coreml/refusal_remedies.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kM2Width = 16384;  // measured: github.com/FluidInference/mobius/pull/61

// Where an op stands in the flow of data.
enum class Place : uint8_t {
  Prologue,  // it depends on no heavy op
  Core,      // it is heavy, or takes from one heavy op and gives to another
  Epilogue,
};

std::vector<Place> places_in_flow(const Context& context) {
  const Graph& graph = context.program.graph;
  const std::vector<OpId> heavy = context.heavy_ops();
  std::vector<Place> places(graph.ops.size(), Place::Prologue);
  if (heavy.empty()) return places;
  if (graph.values.empty()) {  // a record gives only the order
    std::fill(places.begin() + heavy.front(), places.end(), Place::Epilogue);
    std::fill(places.begin() + heavy.front(), places.begin() + heavy.back() + 1, Place::Core);
    return places;
  }
  std::vector<bool> after(graph.ops.size());
  for (const OpId id : heavy) after[id] = true;
  std::vector<bool> before = after;
  const auto each_source = [&](size_t op, const auto& visit) {
    for (const ValueId input : graph.ops[op].inputs) {
      if (context.flow.producer(input) != kNoOp) visit(context.flow.producer(input));
    }
  };
  for (size_t i = 0; i < graph.ops.size(); ++i)
    each_source(i, [&](OpId source) { after[i] = after[i] || after[source]; });
  for (size_t i = graph.ops.size(); i-- > 0;) {
    each_source(i, [&](OpId source) { before[source] = before[source] || before[i]; });
    if (after[i]) places[i] = before[i] ? Place::Core : Place::Epilogue;
  }
  return places;
}

// "cumsum (2 ops); int32 tensors (3 cast, 1 add)"
std::string refusals_of(const Context& context, const std::vector<OpId>& ops) {
  constexpr size_t kMostListed = 4;
  std::map<std::string, std::vector<OpId>> by_text;
  for (const OpId id : ops) by_text[context.plan.ops[id].refusal.text].push_back(id);
  std::vector<std::pair<std::string, std::vector<OpId>>> groups(by_text.begin(), by_text.end());
  std::ranges::stable_sort(groups, std::greater(),
                           [&](const auto& group) { return context.share_of(group.second); });
  std::vector<std::string> parts;
  for (const auto& [text, members] : groups) {
    if (parts.size() == kMostListed) break;
    const bool names_type = text.starts_with(context.node(members[0]).type());
    parts.push_back(fmt::format(
        "{} ({})", text, names_type ? count_of(members.size(), "op") : context.census(members)));
  }
  if (groups.size() > kMostListed)
    parts.push_back(fmt::format("and {} more", groups.size() - kMostListed));
  return join(parts, "; ");
}

constexpr std::string_view kHoistAdvice =
    "Compute what depends only on the inputs, such as a mask, once and before the first layer.";

// The refused ops that no earlier rule has claimed.
struct Refused {
  std::vector<OpId> core;
  std::vector<OpId> edge;      // before the first heavy op, or after the last
  std::vector<OpId> prologue;  // these two stand between heavy ops, though they need not
  std::vector<OpId> branches;  // such as the heads of a detector, and noise
  size_t prologue_stops = 0;   // how many times the prologue interrupts the heavy ops

  std::vector<OpId> all() const {
    std::vector<OpId> ops;
    for (const auto* part : {&core, &edge, &prologue, &branches})
      ops.insert(ops.end(), part->begin(), part->end());
    return ops;
  }
};

Refused refused_in(const Context& context) {
  const std::vector<Place> places = places_in_flow(context);
  const std::vector<OpId> heavy = context.heavy_ops();
  Refused refused;
  std::set<std::ptrdiff_t> stops;
  for (const OpId id : context.select([](const Node&, const Placement& placed) {
         return static_cast<bool>(placed.refusal);
       })) {
    if (context.claimed[id]) continue;
    const std::ptrdiff_t done = std::ranges::lower_bound(heavy, id) - heavy.begin();
    if (places[id] == Place::Core) {
      refused.core.push_back(id);
    } else if (done == 0 || done == std::ssize(heavy)) {
      refused.edge.push_back(id);
    } else if (places[id] == Place::Epilogue || context.node(id).family() == Family::Random) {
      refused.branches.push_back(id);
    } else {
      refused.prologue.push_back(id);
      stops.insert(done);
    }
  }
  refused.prologue_stops = stops.size();
  return refused;
}

bool has_cure(const Context& context, const Node& node, bool pays) {
  const AneLimits& limits = context.chip.limits;
  if (has_cascade(node, limits)) return true;
  if (!build::is_fixed(node)) return false;
  if (has_long_kernel(node, limits)) return node.tensor("weight").is_constant();
  return pays && (has_long_input(node, limits) || has_constant_indices(node) ||
                  is_short_running_sum(node) || is_short_recurrence(node));
}

// `needs_hoisting` says that the ops are refused rightly, and only stand in the wrong place.
Sign of_costly(const Context& context, const std::vector<OpId>& ops, const Loss& loss,
               bool needs_hoisting) {
  const bool is_recorded = context.plan.basis == Basis::Planned;
  const std::vector<OpId> held_back = context.select([](const Node& node, const Placement& placed) {
    return is_contraction(node.family()) && !placed.refusal && placed.device != Device::Ane;
  });
  const bool matters = loss.share > 0 && !context.is_tiny();
  Sign sign{.severity = matters ? severity_of(loss) : Severity::Low,
            .certainty = is_recorded ? Certainty::Certain : Certainty::Likely,
            .headline = fmt::format("The Neural Engine refuses {} ({})", count_of(ops.size(), "op"),
                                    context.census(ops)),
            .message = fmt::format("The Neural Engine refuses {}.", refusals_of(context, ops)),
            .evidence = is_recorded ? "Core ML's own plan says so."
                                    : "The limits were recorded on an M4; older chips refuse more.",
            .ops = ops,
            .fixable = any_repaired(
                context, ops, [&](const Node& node) { return has_cure(context, node, matters); })};
  if (!matters) {
    sign.message += " At this size that costs little or nothing.";
    return sign;
  }
  sign.loss = loss;
  // A record of shares alone leaves out what the switches cost.
  const auto is_on_ane = [&](OpId id) { return context.plan.ops[id].device == Device::Ane; };
  if (!loss.ms && std::ranges::any_of(context.heavy_ops(), is_on_ane))
    sign.severity = std::min(sign.severity, Severity::Medium);
  if (!held_back.empty())
    sign.message += fmt::format(" It would take {}, but they are not worth the switches.",
                                context.census(held_back));
  if (needs_hoisting) {
    sign.fixable = is_editable(context, ops[0]);
    sign.advice = fmt::format("{} ", kHoistAdvice);
  } else {
    add_accepted_forms(context, ops, sign);
  }
  sign.advice +=
      "Also time the model on the CPU and GPU alone, since a split can be slower than no Neural "
      "Engine.";
  sign.code += avoid_ane_code(context.program);
  return sign;
}

// An embedding lookup before the layers, or a topk after them, is how a sound model looks.
bool is_short_edge(const Context& context, const std::vector<OpId>& ops) {
  constexpr double kLongEdgeMs = 0.25;
  double ms = 0;
  for (const OpId id : ops) ms += context.plan.ops[id].time_ms.value_or(kLongEdgeMs);
  return context.share_of(ops) < kHighShare || ms < kLongEdgeMs;
}

bool splits_the_run(const Context& context, const std::vector<OpId>& ops) {
  return !ops.empty() && severity_of(context.loss_from_refusing(ops)) <= Severity::Medium;
}

// A converter leaves a mask where it is first used: in the first layer, and again in the pooling.
Sign of_late_prologue(const Context& context, const std::vector<OpId>& ops) {
  return {.certainty = Certainty::Suspected,
          .headline = "Ops on the inputs alone stand between the layers",
          .message = fmt::format("The Neural Engine refuses {}. That is usual for masks and "
                                 "lookups, and little work, but they stand between the layers.",
                                 refusals_of(context, ops)),
          .evidence = "They cost switches only if Core ML keeps the order of the ops.",
          .advice = std::string(kHoistAdvice),
          .ops = ops,
          .fixable = is_editable(context, ops[0])};
}

void find_too_wide_for_m2(const Context& context, Signs& signs) {
  const std::vector<OpId> ops = context.select([](const Node& node, const Placement& placed) {
    return node.family() == Family::Conv && placed.device == Device::Ane &&
           placed.basis == Basis::Predicted && size_of(node.output(), -1) > kM2Width;
  });
  if (ops.empty()) return;
  signs.push_back(
      {.severity = context.flops_share_of(ops) < kHighShare ? Severity::Low : Severity::Medium,
       .headline = fmt::format("An M2's Neural Engine refuses {} wider than {}",
                               count_of(ops.size(), "convolution"), kM2Width),
       .message = fmt::format("An M4 takes the {} wider than {}, but an M2 does not.",
                              count_of(ops.size(), "convolution"), kM2Width),
       .evidence = "The M2's limit was measured once, and whether it caused that model's slowness "
                   "is disputed.",
       .advice = "For older chips, cut the input into shorter pieces.",
       .code = fmt::format(
           "pieces = x.split({}, dim=-1)  # divide by the model's upsampling factor", kM2Width),
       .ops = ops});
}

Signs find_ane_refused_op(const Context& context) {
  if (!context.may_use_ane()) return {};
  constexpr size_t kUsualStops = 2;
  const Refused refused = refused_in(context);
  std::vector<OpId> costly = refused.core;
  const auto add = [&](const std::vector<OpId>& ops) {
    costly.insert(costly.end(), ops.begin(), ops.end());
  };
  if (!is_short_edge(context, refused.edge)) add(refused.edge);
  if (splits_the_run(context, refused.branches)) add(refused.branches);
  const bool is_light = is_short_edge(context, refused.prologue);
  const bool needs_hoisting = costly.empty() && is_light;
  const bool interrupts = splits_the_run(context, refused.prologue);
  if (interrupts && (!is_light || refused.prologue_stops > kUsualStops)) add(refused.prologue);
  std::ranges::sort(costly);
  Signs signs;
  if (!costly.empty()) {
    // Their casts and index checks would go with them.
    signs.push_back(
        of_costly(context, costly, context.loss_from_refusing(refused.all()), needs_hoisting));
  } else if (interrupts && !context.is_tiny()) {
    signs.push_back(of_late_prologue(context, refused.prologue));
  }
  find_too_wide_for_m2(context, signs);
  return signs;
}

}  // namespace

const Rule kAneRefusedOp = {
    {"ane-refused-op", "Core ML", "The Neural Engine refuses an op, a type or a size.",
     "A refused op runs on the CPU or GPU without an error, and holds back the neighbours that are "
     "not worth a switch. The share "
     "is what the planner would save if the ops were accepted. A short run of refused ops before "
     "the first heavy op or after the "
     "last is no fault, and neither is a model too small for the Neural Engine. Mask arithmetic "
     "and lookups on the inputs alone are `low` unless they recur in layer after layer. `modelwhy "
     "ops` "
     "gives the limit that each op breaks.",
     "Use the accepted form that the finding gives for each op, move the ops to the caller, or "
     "load with "
     "`ct.ComputeUnit.CPU_AND_GPU`.",
     "Puts accepted ops in the place of long kernels and axes, wide pools, constant gathers, "
     "running sums and short LSTMs, and moves lookups ahead of the first layer."},
    find_ane_refused_op};

}  // namespace modelwhy::coreml
