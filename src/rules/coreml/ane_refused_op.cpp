#include <algorithm>
#include <map>
#include <utility>

#include "passes/coreml/matchers.h"
#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kM2Width = 16384;  // measured: github.com/FluidInference/mobius/pull/61

// By op: whether it is heavy, or takes from one heavy op and gives to another.
std::vector<bool> core_of(const Evidence& evidence) {
  const Graph& graph = evidence.program.graph;
  const std::vector<OpId> heavy = evidence.heavy_ops();
  std::vector<bool> after(graph.ops.size());
  if (heavy.empty()) return after;
  if (graph.values.empty()) {  // a record gives only the order
    std::fill(after.begin() + heavy.front(), after.begin() + heavy.back() + 1, true);
    return after;
  }
  for (const OpId id : heavy) after[id] = true;
  std::vector<bool> before = after;
  const auto each_source = [&](size_t op, const auto& visit) {
    for (const ValueId input : graph.ops[op].inputs) {
      if (evidence.flow.producer(input) != kNoOp) visit(evidence.flow.producer(input));
    }
  };
  for (size_t i = 0; i < graph.ops.size(); ++i)
    each_source(i, [&](OpId source) { after[i] = after[i] || after[source]; });
  for (size_t i = graph.ops.size(); i-- > 0;) {
    each_source(i, [&](OpId source) { before[source] = before[source] || before[i]; });
    after[i] = after[i] && before[i];
  }
  return after;
}

// "cumsum (2 ops); int32 tensors (3 cast, 1 add)"
std::string refusals_of(const Evidence& evidence, const std::vector<OpId>& ops) {
  constexpr size_t kMostListed = 4;
  std::map<std::string, std::vector<OpId>> by_text;
  for (const OpId id : ops) by_text[evidence.plan.ops[id].refusal.text].push_back(id);
  std::vector<std::pair<std::string, std::vector<OpId>>> groups(by_text.begin(), by_text.end());
  std::ranges::stable_sort(groups, std::greater(),
                           [&](const auto& group) { return evidence.share_of(group.second); });
  std::vector<std::string> parts;
  for (const auto& [text, members] : groups) {
    if (parts.size() == kMostListed) break;
    const bool names_type = text.starts_with(evidence.node(members[0]).type());
    parts.push_back(fmt::format(
        "{} ({})", text, names_type ? count_of(members.size(), "op") : evidence.census(members)));
  }
  if (groups.size() > kMostListed)
    parts.push_back(fmt::format("and {} more", groups.size() - kMostListed));
  return join(parts, "; ");
}

void add_remedy(const Node& node, Cause cause, Sign& sign) {
  if (cause == Cause::AxisSize && node.family() == Family::Linear) {
    sign.advice = "Split the wide layer, and return its parts as separate outputs.";
    sign.code = "outputs = [F.linear(x, part) for part in weight.split(16384)]\n";
  } else if (cause == Cause::AxisSize || cause == Cause::InnerSize) {
    sign.advice =
        "Shorten the axis: work in chunks or tiles. Far over the limit, one compile ran for 159 s "
        "before it gave up.";
  } else if (cause == Cause::Window && node.family() == Family::Pool) {
    sign.advice =
        "Build the window from smaller pools; two 5x5 max pools at stride 1 equal one of 9x9.";
    sign.code = "x = F.max_pool2d(F.max_pool2d(x, 5, 1, 2), 5, 1, 2)\n";
  } else if (cause == Cause::Window) {
    sign.advice = "Cut the kernel into narrower ones, and add their results.";
  } else if (node.type() == "cumsum") {
    sign.advice = "A running sum is a product with a constant triangular matrix.";
    sign.code = "x = x @ self.ones_triu  # a buffer: torch.ones(n, n).triu()\n";
  } else if (cause == Cause::Fp32) {
    sign.advice = "Convert these ops at fp16 too, if accuracy allows.";
  } else {
    sign.advice =
        "Move these ops to the caller or to an end of the model, or spell them in fp16 with ops "
        "that are accepted.";
  }
  sign.advice +=
      " Also time the model on the CPU and GPU alone, since a split can be slower than no Neural "
      "Engine.";
}

Sign of_costly(const Evidence& evidence, const std::vector<OpId>& ops, const Loss& loss) {
  const bool is_recorded = evidence.plan.basis == Basis::Planned;
  const OpId worst =
      *std::ranges::max_element(ops, {}, [&](OpId id) { return evidence.plan.ops[id].share; });
  const std::vector<OpId> held_back =
      evidence.select([](const Node& node, const Placement& placed) {
        return is_contraction(node.family()) && !placed.refusal && placed.device != Device::Ane;
      });
  const bool matters = loss.share > 0 && !evidence.is_tiny();
  Sign sign{.severity = matters ? severity_of(loss) : Severity::Low,
            .certainty = is_recorded ? Certainty::Certain : Certainty::Likely,
            .headline = fmt::format("The Neural Engine refuses {} ({})", count_of(ops.size(), "op"),
                                    evidence.census(ops)),
            .message = fmt::format("The Neural Engine refuses {}.", refusals_of(evidence, ops)),
            .evidence = is_recorded ? "Core ML's own plan says so."
                                    : "The limits were recorded on an M4; older chips refuse more.",
            .ops = ops,
            .fixable = any_repaired(evidence, ops, [&](const Node& node) {
              return has_cascade(node, evidence.chip.limits);
            })};
  if (!matters) {
    sign.message += " At this size that costs little or nothing.";
    return sign;
  }
  sign.loss = loss;
  // A record of shares alone leaves out what the switches cost.
  const auto is_on_ane = [&](OpId id) { return evidence.plan.ops[id].device == Device::Ane; };
  if (!loss.ms && std::ranges::any_of(evidence.heavy_ops(), is_on_ane))
    sign.severity = std::min(sign.severity, Severity::Medium);
  if (!held_back.empty())
    sign.message += fmt::format(" It would take {}, but they are not worth the switches.",
                                evidence.census(held_back));
  add_remedy(evidence.node(worst), evidence.plan.ops[worst].refusal.cause, sign);
  sign.code += avoid_ane_code(evidence.program);
  return sign;
}

// An embedding lookup before the layers, or a topk after them, is how a sound model looks.
bool is_short_edge(const Evidence& evidence, const std::vector<OpId>& ops) {
  constexpr double kLongEdgeMs = 0.25;
  double ms = 0;
  for (const OpId id : ops) ms += evidence.plan.ops[id].time_ms.value_or(kLongEdgeMs);
  return evidence.share_of(ops) < kHighShare || ms < kLongEdgeMs;
}

// A side branch, such as a detector's head, leads to no heavy op, yet splits the run if it comes
// before one.
bool splits_the_run(const Evidence& evidence, std::vector<OpId> ops) {
  const std::vector<OpId> heavy = evidence.heavy_ops();
  std::erase_if(ops,
                [&](OpId id) { return heavy.empty() || id < heavy.front() || id > heavy.back(); });
  return !ops.empty() && severity_of(evidence.loss_from_refusing(ops)) <= Severity::Medium;
}

void find_too_wide_for_m2(const Evidence& evidence, Signs& signs) {
  const std::vector<OpId> ops = evidence.select([](const Node& node, const Placement& placed) {
    return node.family() == Family::Conv && placed.device == Device::Ane &&
           placed.basis == Basis::Predicted && size_of(node.output(), -1) > kM2Width;
  });
  if (ops.empty()) return;
  signs.push_back(
      {.severity = evidence.flops_share_of(ops) < kHighShare ? Severity::Low : Severity::Medium,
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

Signs find_ane_refused_op(const Evidence& evidence) {
  if (!evidence.may_use_ane()) return {};
  const std::vector<bool> core = core_of(evidence);
  std::vector<OpId> inner;
  std::vector<OpId> outer;
  for (const OpId id : evidence.select([](const Node&, const Placement& placed) {
         return static_cast<bool>(placed.refusal);
       })) {
    if (!evidence.claimed[id]) (core[id] ? inner : outer).push_back(id);
  }
  if (!is_short_edge(evidence, outer) || splits_the_run(evidence, outer))
    std::ranges::copy(std::exchange(outer, {}), std::back_inserter(inner));
  Signs signs;
  if (!inner.empty()) {
    // Their casts and index checks would go with them.
    std::vector<OpId> all = inner;
    all.insert(all.end(), outer.begin(), outer.end());
    signs.push_back(of_costly(evidence, inner, evidence.loss_from_refusing(all)));
  }
  find_too_wide_for_m2(evidence, signs);
  return signs;
}

}  // namespace

const Rule kAneRefusedOp = {
    {"ane-refused-op", "Core ML", "The Neural Engine refuses an op, a type or a size.",
     "A refused op runs on the CPU or GPU without an error, and holds back the neighbours that are "
     "not worth a switch. The share "
     "is what the planner would save if the ops were accepted. A short run of refused ops before "
     "the first heavy op or after the "
     "last is no fault, and neither is a model too small for the Neural Engine. `modelwhy ops` "
     "gives the limit that each op breaks.",
     "Move the ops to the caller, stay within the limit, or load with "
     "`ct.ComputeUnit.CPU_AND_GPU`.",
     "Turns a max pool that is too wide into a cascade."},
    find_ane_refused_op};

}  // namespace modelwhy::coreml
