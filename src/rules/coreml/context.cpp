#include "rules/coreml/context.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cost/coreml/work.h"

namespace modelwhy::coreml {
namespace {

// A CPU does this much in about the 0.25 ms that a trip to the Neural Engine is charged.
constexpr double kTinyFlops = 20e6;
constexpr double kTinyWeightBytes = 4e6;

bool only_recasts(const Op& op) {
  const Family family = family_of(op.type);
  return (family == Family::Cast || family == Family::Reshape) && op.input("x") != kNoValue &&
         op.outputs.size() == 1;
}

Attention fused_attention(const Node& node) {
  const Value& query = node.tensor("query");
  const double keys = size_of(node.tensor("key"), -2);
  return {.is_fused = true,
          .queries = size_of(query, -2),
          .keys = keys,
          .scores = elements_in(query) / std::max(size_of(query, -1), 1.0) * keys};
}

// The layout for the Neural Engine has its keys on the channel axis, and its queries last.
Attention spelled_attention(const Node& softmax) {
  const Value& scores = softmax.output();
  const int64_t axis = softmax.integer("axis", -1);
  const bool keys_are_last = axis == -1 || axis + 1 == std::ssize(scores.shape);
  return {.queries = size_of(scores, keys_are_last ? -2 : -1),
          .keys = size_of(scores, axis),
          .scores = elements_in(scores)};
}

}  // namespace

std::vector<OpId> Context::of_family(Family family) const {
  return select([&](const Node& op, const Placement&) { return op.family() == family; });
}

std::vector<OpId> Context::heavy_ops() const {
  return select([](const Node& op, const Placement&) { return is_contraction(op.family()); });
}

std::vector<OpId> Context::refused_for(Cause cause) const {
  return select([&](const Node& op, const Placement& placed) {
    return placed.refusal.cause == cause && !claimed[id_of(op)];
  });
}

std::optional<Node> Context::source_of(ValueId value) const {
  for (OpId id = flow.producer(value); id != kNoOp;
       id = flow.producer(program.graph.ops[id].input("x"))) {
    if (!only_recasts(program.graph.ops[id])) return node(id);
  }
  return std::nullopt;
}

std::vector<Node> Context::users_of(ValueId value) const {
  std::vector<Node> users;
  for (std::vector<ValueId> values = {value}; !values.empty();) {
    const ValueId next = values.back();
    values.pop_back();
    for (const OpId id : flow.consumers(next)) {
      const Op& op = program.graph.ops[id];
      if (!only_recasts(op)) {
        users.push_back(node(id));
      } else if (op.input("x") == next) {
        values.push_back(op.outputs[0]);
      }
    }
  }
  return users;
}

bool Context::may_use_ane() const {
  return std::ranges::any_of(plan.units, [](const DeviceSet& units) { return units[Device::Ane]; });
}

bool Context::is_tiny() const {
  if (program.graph.values.empty()) return false;  // a record gives no sizes
  const bool is_costed =
      std::ranges::all_of(heavy_ops(), [&](OpId id) { return plan.ops[id].work.has_value(); });
  return is_costed && total_flops(largest != nullptr ? *largest : program) < kTinyFlops &&
         weight_bytes(program) < kTinyWeightBytes;
}

double Context::share_of(const std::vector<OpId>& ops) const {
  double share = 0;
  for (const OpId id : ops) share += plan.ops[id].share.value_or(0);
  return share;
}

double Context::flops_of(const std::vector<OpId>& ops) const {
  double flops = 0;
  for (const OpId id : ops) flops += plan.ops[id].work.value_or(Work{}).flops;
  return flops;
}

double Context::flops_share_of(const std::vector<OpId>& ops) const {
  return flops_of(ops) /
         std::max(flops_of(select([](const Node&, const Placement&) { return true; })), 1.0);
}

Loss Context::loss_from_refusing(const std::vector<OpId>& ops) const {
  std::vector<bool> accepted(plan.ops.size());
  const double now = best_total_ms(program, plan, chip, accepted);
  if (now == 0) return {.share = share_of(ops)};
  for (const OpId id : ops) accepted[id] = true;
  const double saved = std::max(now - best_total_ms(program, plan, chip, accepted), 0.0);
  return {saved, saved / now};
}

std::string Context::census(const std::vector<OpId>& ops) const {
  constexpr size_t kMostTypes = 4;
  std::map<std::string, size_t> counts;
  for (const OpId id : ops) ++counts[program.graph.ops[id].type];
  std::vector<std::pair<std::string, size_t>> types(counts.begin(), counts.end());
  std::ranges::stable_sort(types, std::greater(), &std::pair<std::string, size_t>::second);
  std::vector<std::string> parts;
  size_t others = ops.size();
  for (size_t i = 0; i < std::min(types.size(), kMostTypes); ++i) {
    parts.push_back(fmt::format("{} {}", types[i].second, types[i].first));
    others -= types[i].second;
  }
  if (others > 0) parts.push_back(count_of(others, "other"));
  return join(parts, ", ");
}

std::vector<Attention> attentions_in(const Context& context) {
  const auto weighs_values = [](const Node& user) {
    return user.family() == Family::MatMul &&
           std::ranges::none_of(user.operands(),
                                [](const Value* value) { return is_weight(*value); });
  };
  std::vector<Attention> found;
  for (const OpId id :
       context.select([](const Node&op, const Placement&) { return !op.op().outputs.empty(); })) {
    const Node node = context.node(id);
    const bool is_fused = node.family() == Family::Attention;
    if (!is_fused && (node.family() != Family::Softmax ||
                      std::ranges::none_of(context.users_of(node.op().outputs[0]), weighs_values)))
      continue;
    found.push_back(if_known([&] {
                      return is_fused ? fused_attention(node) : spelled_attention(node);
                    }).value_or(Attention{}));
    found.back().op = id;
  }
  return found;
}

double total_flops(const Program& program) {
  double flops = 0;
  for (const Stage& stage : program.stages) {
    for (const size_t i : planned_ops(program, stage))
      flops += work_of(Node(program.graph, program.graph.ops[i])).value_or(Work{}).flops;
  }
  return flops;
}

const Value* largest_activation(const Program& program) {
  const Value* largest = nullptr;
  for (const Value& value : program.graph.values) {
    const bool is_activation =
        value.storage == Storage::Computed && !value.marks.expanded && value.sizing.sized;
    if (is_activation && (largest == nullptr || value.bytes() > largest->bytes())) largest = &value;
  }
  return largest;
}

}  // namespace modelwhy::coreml
