#include "cost/coreml/recorded.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"

namespace modelwhy::coreml {
namespace {

using Matches = std::map<size_t, const RecordedOp*>;  // by op of the program

// Core ML drops and adds a few ops, but a record that fits worse than this is of another model.
constexpr double kLeastFit = 0.8;

// A name is not always kept, and one format has none, so the rest are matched by type, in order.
Matches match(const std::vector<const RecordedOp*>& recorded, const Graph& graph,
              const std::vector<size_t>& ops) {
  std::unordered_map<std::string_view, std::vector<size_t>> by_name;
  for (const size_t i : ops) by_name[graph.ops[i].name].push_back(i);
  Matches matches;
  std::unordered_map<const RecordedOp*, size_t> named;
  for (const RecordedOp* op : recorded) {
    if (op->name.empty()) continue;
    for (const size_t i : by_name[op->name]) {
      if (!op->type.empty() && op->type != graph.ops[i].type) continue;
      named[op] = i;
      if (!matches.contains(i)) break;  // the stages of a pipeline may use one name
    }
    if (named.contains(op)) matches[named[op]] = op;
  }
  auto next = ops.begin();
  for (const RecordedOp* op : recorded) {
    if (named.contains(op)) {
      next = std::ranges::upper_bound(ops, named[op]);
      continue;
    }
    const auto found = std::find_if(next, ops.end(), [&](size_t i) {
      return graph.ops[i].type == op->type && !matches.contains(i);
    });
    if (found == ops.end()) continue;
    matches[*found] = op;
    next = found + 1;
  }
  return matches;
}

Matches match_or_fail(const Record& record, const Program& program, bool has_plan) {
  std::vector<size_t> ops;
  for (const Stage& stage : program.stages)
    std::ranges::copy(planned_ops(program, stage), std::back_inserter(ops));
  std::vector<const RecordedOp*> recorded;
  for (const RecordedOp& op : record.ops) {
    if ((op.device || !has_plan) && !is_plumbing(op.type) && family_of(op.type) != Family::Weight)
      recorded.push_back(&op);
  }
  Matches matches = match(recorded, program.graph, ops);
  // A log may be cut short, so only the ops up to its last one count against it.
  const auto covered =
      matches.empty() ? 0 : std::ranges::upper_bound(ops, matches.rbegin()->first) - ops.begin();
  const auto expected =
      std::max(static_cast<double>(recorded.size()), static_cast<double>(covered));
  if (matches.empty() || static_cast<double>(matches.size()) < kLeastFit * expected) {
    fail("{}: is not a record of {}: it has {}, the model has {}, and {} line up", record.path,
         program.path, count_of(recorded.size(), "op"), ops.size(), matches.size());
  }
  return matches;
}

Cause cause_in(const std::string& message) {
  return message.find("fp32") != std::string::npos ? Cause::Fp32 : Cause::Recorded;
}

void take(const RecordedOp& recorded, const std::string& type, Placement& op) {
  op.basis = Basis::Planned;
  op.device = recorded.device;
  for (const Device device : kDevices)
    op.estimate_ms[device] = recorded.estimate_ms[device].value_or(op.estimate_ms[device]);
  if (recorded.supported) op.supported = recorded.supported;
  if (op.supported && op.device) (*op.supported)[*op.device] = true;
  const std::string& message = recorded.refusal[Device::Ane];
  if (!op.supported || (*op.supported)[Device::Ane]) {
    op.refusal = {};
  } else if (!message.empty()) {
    op.refusal = {op.refusal ? op.refusal.cause : cause_in(message),
                  fmt::format("{}: {}", type, message)};
  } else if (!op.refusal) {
    op.refusal = {Cause::Recorded, type + ", and the record does not say why"};
  }
}

std::string disagreement(const Placement& predicted, const Placement& now) {
  if (!predicted.refusal && now.refusal) return "predicted to be supported";
  if (predicted.refusal && !now.refusal) return "predicted to be refused";
  if (predicted.device == now.device || !predicted.device) return "";
  return fmt::format("predicted on {}", id_of(*predicted.device));
}

// Recorded shares stand. Ops that the record leaves out divide the rest by their estimates.
void take_shares(const Matches& matches, Plan& plan) {
  double left = 1;
  double others_ms = plan.ops_ms();
  for (const auto& [i, recorded] : matches) {
    left -= recorded->share.value_or(0);
    others_ms -= plan.ops[i].time_ms.value_or(0);
  }
  for (size_t i = 0; i < plan.ops.size(); ++i) {
    Placement& op = plan.ops[i];
    if (matches.contains(i)) {
      op.share = matches.at(i)->share;
    } else if (op.time_ms) {
      op.share = others_ms > 0 ? std::max(left, 0.0) * *op.time_ms / others_ms : 0;
    }
    op.time_ms.reset();
  }
}

void take_costs(const Matches& matches, Plan& plan) {
  const auto any_has = [&](auto member) {
    return std::ranges::any_of(
        matches, [&](const auto& pair) { return (pair.second->*member).has_value(); });
  };
  for (const auto& [i, recorded] : matches) {
    Placement& op = plan.ops[i];
    if (op.work && op.device) op.time_ms = op.estimate_ms[*op.device];
    if (recorded->time_ms) op.time_ms = recorded->time_ms;
  }
  if (any_has(&RecordedOp::share)) return take_shares(matches, plan);
  plan.share_out();
}

// A dump made without a device lists it as unsupported for every op, which says nothing.
RecordedOp with_support_of(RecordedOp recorded, const Record& record, const Placement& predicted) {
  for (const Device device : kDevices) {
    if (recorded.supported && record.units && !(*record.units)[device] && predicted.supported) {
      (*recorded.supported)[device] =
          (*recorded.supported)[device] || (*predicted.supported)[device];
    }
  }
  return recorded;
}

}  // namespace

Program program_of(const Record& record) {
  Program program{.path = record.path, .format = record.format, .file_bytes = record.file_bytes};
  if (record.functions.size() > 1) {
    program.graph.name = record.function;
    program.functions = record.functions;
  }
  for (const RecordedOp& op : record.ops) {
    program.graph.ops.push_back(
        {.type = op.type.empty() ? "unknown" : op.type, .name = op.name, .kind = kind_of(op.type)});
  }
  if (std::ranges::count(record.ops, "", &RecordedOp::type) > 0)
    program.remarks.emplace_back("The record gives no op types; give the model too, for findings.");
  program.stages.push_back(
      {.end_op = record.ops.size(), .units = record.units.value_or(kAllDevices)});
  return program;
}

Plan plan_of(const Program& program, const Record& record, const Chip& chip) {
  const Stage& stage = program.stages.at(0);
  Plan plan{.ops = std::vector<Placement>(record.ops.size()),
            .units = {stage.units},
            .basis = Basis::Planned};
  Matches matches;
  for (size_t i = 0; i < record.ops.size(); ++i) {
    Placement& op = plan.ops[i];
    op.refusal = ane_refusal(Node(program.graph, program.graph.ops[i]), stage, chip);
    take(record.ops[i], record.ops[i].type.empty() ? "an op" : record.ops[i].type, op);
    if (!stage.units[Device::Ane]) op.refusal = {};
    matches[i] = &record.ops[i];
  }
  take_costs(matches, plan);
  return plan;
}

void apply_record(const Record& record, Program& program, Plan& plan) {
  const bool has_plan = !record.mac || std::ranges::any_of(record.ops, [](const RecordedOp& op) {
    return op.device.has_value();
  });
  const Matches matches = match_or_fail(record, program, has_plan);
  if (!has_plan) return;
  plan.basis = Basis::Planned;
  for (const auto& [i, recorded] : matches) {
    const Placement predicted = plan.ops[i];
    take(with_support_of(*recorded, record, predicted), program.graph.ops[i].type, plan.ops[i]);
    if (predicted.basis == Basis::Predicted)
      plan.ops[i].disagreement = disagreement(predicted, plan.ops[i]);
  }
  take_costs(matches, plan);
  place_weights(program, plan);
  const auto is_left_out = [](const Placement& op) {
    return op.device && op.basis == Basis::Predicted;
  };
  if (const auto count = std::ranges::count_if(plan.ops, is_left_out); count > 0) {
    program.remarks.push_back(fmt::format("{} leaves out {}, for which the prediction stands.",
                                          record.path, count_of(count, "op")));
  }
}

}  // namespace modelwhy::coreml
