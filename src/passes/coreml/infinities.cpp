// Each tensor is described by the few numbers that it can hold, and the reference evaluator runs
// the elementwise ops on those. Tensors that come from one mask list their numbers in step:
//
//   mask               0     1
//   1 - mask           1     0
//   (1 - mask) * -inf  -inf  NaN
//
// So a `select` on the same mask is seen to drop the NaN. Tensors of different masks are taken to
// meet in every way.

#include "passes/coreml/infinities.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/evaluate/numbers.h"
#include "formats/coreml/node.h"

namespace modelwhy::coreml {
namespace {

constexpr size_t kMostCases = 8;
constexpr int64_t kMostScanned = 1 << 20;
constexpr double kLeastFiller = 3e4;  // what coremltools and `--allow fp16` put in a mask

struct Case {
  double number = 1;  // stands in for an ordinary number, unless it is known
  bool is_known = false;
  bool is_sure = true;
  OpId maker = kNoOp;  // of a NaN

  bool is(double wanted) const { return is_known && number == wanted; }
  bool is_huge() const { return std::abs(number) >= kLeastFiller; }
  bool is_infinite() const { return std::isinf(number); }
  bool is_nan() const { return maker != kNoOp; }
};

struct Cases {
  std::vector<Case> all = {Case{}};
  ValueId mask = kNoValue;  // those with the same one are in step
  bool is_guess = false;    // an input that is taken for a mask, though it may be data

  bool holds(double number) const {
    return std::ranges::any_of(all, [&](const Case& one) { return one.is(number); });
  }
  bool has_special() const {
    return std::ranges::any_of(all, [](const Case& one) { return one.is_huge() || one.is_nan(); });
  }
};

Cases zero_or_one(ValueId mask, bool is_guess = false) {
  return {{{0, true}, {1, true}}, mask, is_guess};
}

void add_case(const Case& added, std::vector<Case>& cases) {
  const auto is_same = [&](const Case& one) {
    return one.is_known == added.is_known && one.maker == added.maker &&
           (added.is_nan() || one.number == added.number);
  };
  if (std::ranges::none_of(cases, is_same)) cases.push_back(added);
}

// Cases that are in step with no others.
Cases on_their_own(const std::vector<Case>& cases, ValueId id) {
  Cases result{{}, id};
  for (const Case& one : cases) {
    const bool is_kept = cases.size() <= kMostCases || one.is(0) || one.is_huge() || one.is_nan();
    if (result.all.size() < kMostCases) add_case(is_kept ? one : Case{}, result.all);
  }
  return result;
}

// A mask has few distinct numbers, so the scan of a weight ends at once.
Cases scanned(const Value& constant, ValueId id) {
  constexpr size_t kMostInMask = 4;
  const bool is_readable = constant.is_tensor() && constant.dtype <= DType::F64 &&
                           constant.dtype != DType::I4 && !constant.data.empty() &&
                           static_cast<int64_t>(constant.data.size()) == constant.bytes();
  if (!is_readable) return {};
  const int64_t count = constant.elements();
  Cases found{{}, id};
  for (int64_t i = 0; i < std::min(count, kMostScanned); ++i) {
    const double number = element_at(constant.dtype, constant.data, i);
    if (std::isnan(number)) return {};
    add_case({number, true}, found.all);
    if (found.all.size() > kMostInMask) return {};
  }
  if (count > kMostScanned) found.all.emplace_back();
  return found;
}

bool is_elementwise(Family family) {
  return family == Family::Unary || family == Family::Binary || family == Family::Compare ||
         family == Family::Select || family == Family::Cast;
}

// The cases of an op's operands, by argument, and side by side: a row for each way that they meet.
struct Meetings {
  std::vector<std::vector<Case>> rows;
  std::vector<ValueId> masks;
};

Meetings meetings_of(const std::vector<Cases>& operands) {
  Meetings meetings{{std::vector<Case>(operands.size())}};
  for (const Cases& operand : operands) {
    if (operand.all.size() > 1 && std::ranges::count(meetings.masks, operand.mask) == 0)
      meetings.masks.push_back(operand.mask);
  }
  for (size_t i = 0; i < operands.size(); ++i) meetings.rows[0][i] = operands[i].all[0];
  for (const ValueId mask : meetings.masks) {
    const auto follows = [&](const Cases& one) { return one.mask == mask && one.all.size() > 1; };
    std::vector<std::vector<Case>> rows;
    for (size_t k = 0; k < std::ranges::find_if(operands, follows)->all.size(); ++k) {
      for (std::vector<Case> row : meetings.rows) {
        for (size_t i = 0; i < operands.size(); ++i) {
          if (follows(operands[i])) row[i] = operands[i].all.at(k);
        }
        rows.push_back(std::move(row));
      }
    }
    meetings.rows = std::move(rows);
  }
  return meetings;
}

// What is known of `number`, which the op computed from `row`.
Case outcome_of(const Op& op, OpId id, const std::vector<Case>& row, double number) {
  if (op.type == "select") return row.at(row[0].number != 0 ? 1 : 2);
  if (family_of(op.type) == Family::Compare) return {number, true};
  const bool is_affine = op.type == "linear_activation";  // its constants are not in the row
  const bool is_sure = std::ranges::all_of(row, &Case::is_sure);
  if (std::isnan(number)) {
    if (const auto nan = std::ranges::find_if(row, &Case::is_nan); nan != row.end()) return *nan;
    const bool is_arithmetic =
        op.type == "mul" || op.type == "add" || op.type == "sub" || op.type == "real_div";
    const bool is_made =
        is_affine || (is_arithmetic && std::ranges::any_of(row, &Case::is_infinite));
    return is_made ? Case{number, true, is_sure, id} : Case{};
  }
  const Case result{number, true, is_sure};
  const auto is_zero = [](const Case& one) { return one.is(0); };
  const bool is_known = result.is_huge()
                            ? is_affine || std::ranges::any_of(row, &Case::is_huge)
                            : std::ranges::all_of(row, &Case::is_known) ||
                                  (op.type == "mul" && std::ranges::any_of(row, is_zero));
  return is_known ? result : Case{};
}

class InfinityTracer {
 public:
  explicit InfinityTracer(const Graph& graph) : graph_(graph) {}

  Infinities trace() {
    if (!has_huge_constant()) return {};
    for (const Op& op : graph_.ops) {
      if (op.type == "const" || op.type == "shape") continue;
      if (!op.outputs.empty() && (move(op) || compute(op))) continue;
      for (const ValueId id : op.inputs) use(id);
    }
    // What no op reads is an output of a stage.
    const Dataflow flow(graph_);
    Infinities result;
    for (const auto& [id, cases] : cases_) {
      if (flow.consumers(id).empty() || flow.is_returned(id)) use(id);
      const auto overflows = [](const Case& one) {
        return std::isfinite(one.number) && std::abs(one.number) > kLargestHalf;
      };
      if (std::ranges::any_of(cases.all, overflows)) result.too_large.insert(id);
    }
    for (const auto& [op, is_sure] : used_) result.nans.push_back({op, is_sure});
    return result;
  }

 private:
  bool has_huge_constant() {
    for (ValueId id = 0; id < std::ssize(graph_.values); ++id) {
      if (graph_[id].is_constant() && is_float(graph_[id].dtype) && cases_of(id).has_special())
        return true;
    }
    return false;
  }

  Cases cases_of(ValueId id) {
    if (const auto found = cases_.find(id); found != cases_.end()) return found->second;
    const Value& value = graph_[id];
    if (value.is_constant()) return cases_[id] = scanned(value, id);
    if (value.dtype == DType::Bool) return zero_or_one(id);
    if (value.storage != Storage::Input) return {};
    return zero_or_one(id, is_float(value.dtype) || (value.sizing.sized && value.elements() == 1));
  }

  void set(const Op& op, const Cases& cases) {
    if (std::ranges::none_of(cases.all, &Case::is_known)) return;
    for (const ValueId id : op.outputs) cases_[id] = cases;
  }

  void use(ValueId id) {
    const auto found = cases_.find(id);
    if (found == cases_.end()) return;
    for (const Case& one : found->second.all) {
      if (one.is_nan()) used_[one.maker] |= one.is_sure;
    }
  }

  // The ops that only place the numbers of their operands. False for any other.
  bool move(const Op& op) {
    const Family family = family_of(op.type);
    const bool is_band = op.type == "band_part";
    if (family != Family::Reshape && family != Family::Move && family != Family::Gather &&
        family != Family::Fill && !is_band)
      return false;
    std::vector<Cases> parts;
    for (const ValueId id : op.inputs) {
      const auto is = [&](const char* name) { return id == op.input(name); };
      const bool is_placed =
          family == Family::Fill
              ? is("value")
              : is("x") || is("update") || is("constant_val") ||
                    (op.find("values") != nullptr && !is("axis") && !is("interleave"));
      if (is_placed) parts.push_back(cases_of(id));
    }
    if (is_band) parts.push_back({{{0, true}}});
    if (parts.size() == 1) {
      set(op, parts[0]);
      return true;
    }
    std::vector<Case> all;
    for (const Cases& part : parts) {
      for (const Case& one : part.is_guess ? Cases{}.all : part.all) {
        if (all.size() <= kMostCases * kMostCases) add_case(one, all);
      }
    }
    set(op, on_their_own(all, op.outputs[0]));
    return true;
  }

  std::vector<Cases> operands_of(const Op& op, const std::vector<ValueId>& ids) {
    std::vector<Cases> operands;
    operands.reserve(ids.size());
    for (const ValueId id : ids) operands.push_back(cases_of(id));
    if (meetings_of(operands).masks.size() > 1) {
      for (Cases& operand : operands) {
        if (operand.is_guess) operand = {};
      }
    }
    // A tensor is multiplied by infinity only to keep its zeros.
    for (size_t i = 0; op.type == "mul" && ids.size() == 2 && i < 2; ++i) {
      Cases& other = operands[1 - i];
      if (std::ranges::all_of(operands[i].all, &Case::is_infinite) && !other.holds(0) &&
          !is_weight(graph_[ids[1 - i]]) && !std::ranges::all_of(other.all, &Case::is_known)) {
        other.all.push_back({0, true, false});
        other.mask = op.outputs[0];
      }
    }
    return operands;
  }

  std::vector<double> evaluated(const Op& op, const std::vector<ValueId>& ids,
                                const Meetings& meetings) const {
    Run run(graph_);
    for (size_t i = 0; i < ids.size(); ++i) {
      const DType dtype = graph_[ids[i]].dtype;
      Sink sink(dtype);
      for (const std::vector<Case>& row : meetings.rows) sink.push(row[i].number);
      run.set(ids[i], {.dtype = dtype, .shape = {std::ssize(meetings.rows)}, .data = sink.take()});
    }
    run.step(op);
    return loaded(run[op.outputs[0]]);
  }

  // False unless the op is elementwise, and the evaluator runs it.
  bool compute(const Op& op) {
    if (!is_elementwise(family_of(op.type))) return false;
    std::vector<ValueId> ids;
    for (const char* name : {"cond", "a", "b", "x", "y"}) {
      if (op.input(name) != kNoValue) ids.push_back(op.input(name));
    }
    if (ids.empty() || (op.type == "select" && ids.size() != 3)) return false;
    const std::vector<Cases> operands = operands_of(op, ids);
    const auto is_unknown = [](const Cases& one) {
      return one.all.size() == 1 && !one.all[0].is_known;
    };
    if (std::ranges::all_of(operands, is_unknown)) return true;
    const Meetings meetings = meetings_of(operands);
    std::vector<double> numbers;
    try {
      numbers = evaluated(op, ids, meetings);
    } catch (const Error&) {
      return false;
    }
    if (numbers.size() != meetings.rows.size()) return false;
    set(op, result_of(op, operands, meetings, numbers));
    return true;
  }

  Cases result_of(const Op& op, const std::vector<Cases>& operands, const Meetings& meetings,
                  const std::vector<double>& numbers) const {
    const auto id = static_cast<OpId>(&op - graph_.ops.data());
    const bool is_in_step = meetings.masks.size() <= 1;
    Cases result{{}, meetings.masks.empty() ? kNoValue : meetings.masks[0]};
    for (size_t i = 0; i < numbers.size(); ++i) {
      Case& one = result.all.emplace_back(outcome_of(op, id, meetings.rows[i], numbers[i]));
      if (!is_in_step && (one.maker == id || (one.is_nan() && op.type == "select")))
        one.is_sure = false;
    }
    const bool compares = family_of(op.type) == Family::Compare;
    // `ids == 100` is false for the 0 and 1 that stand for the ids.
    if (compares && !(result.holds(0) && result.holds(1)) &&
        std::ranges::none_of(operands, &Cases::has_special))
      return zero_or_one(op.outputs[0]);
    if (!is_in_step) return on_their_own(result.all, op.outputs[0]);
    const bool inverts = op.type == "sub" && operands[0].all.size() == 1 && operands[0].holds(1);
    result.is_guess = std::ranges::any_of(operands, &Cases::is_guess) && !compares && !inverts &&
                      !result.has_special();
    return result;
  }

  const Graph& graph_;
  std::unordered_map<ValueId, Cases> cases_;
  std::map<OpId, bool> used_;  // the makers of NaNs, and whether they are sure
};

}  // namespace

Infinities trace_infinities(const Graph& graph) { return InfinityTracer(graph).trace(); }

}  // namespace modelwhy::coreml
