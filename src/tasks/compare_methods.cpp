#include "tasks/compare_methods.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "backends/vulkan/nodes.h"
#include "base/text.h"

namespace modelwhy {
namespace {

using Likeness = std::tuple<std::string, double, double>;

// ExecuTorch and Core ML name their ops differently, but both say what kind each is.
void name_by_kind(OpTable& table) {
  for (OpRow& row : table.rows) {
    if (row.kind != Kind::Other) row.type = name_of(row.kind);
  }
}

std::vector<ComparisonRow> rows_by(const std::string& key, const OpTable& before,
                                   const OpTable& after) {
  std::map<std::string, ComparisonRow> by_name;
  for (const OpGroup& group : group_ops(before, key)) by_name[group.name].before = group;
  for (const OpGroup& group : group_ops(after, key)) by_name[group.name].after = group;
  std::vector<ComparisonRow> rows;
  for (auto& [name, row] : by_name) {
    row.name = name;
    rows.push_back(row);
  }
  const bool is_timed = before.basis == Basis::Measured && after.basis == Basis::Measured;
  std::ranges::stable_sort(rows, std::greater(), [&](const ComparisonRow& row) {
    const size_t counts =
        std::max(row.before.count, row.after.count) - std::min(row.before.count, row.after.count);
    return std::tuple(is_timed ? std::abs(row.after.time_ms - row.before.time_ms) : 0, counts,
                      std::abs(row.after.flops - row.before.flops), row.after.flops);
  });
  return rows;
}

template <typename Key>
std::map<std::string, size_t> twins_by_type(const OpTable& before, const OpTable& after,
                                            Key key_of) {
  std::map<decltype(key_of(OpRow())), size_t> unpaired;
  for (const OpRow& row : before.rows) ++unpaired[key_of(row)];
  std::map<std::string, size_t> twins;
  for (const OpRow& row : after.rows) {
    size_t& left = unpaired[key_of(row)];
    if (left == 0) continue;
    --left;
    ++twins[row.type];
  }
  return twins;
}

void line_up(const OpTable& before, const OpTable& after, Comparison& result) {
  const bool has_sizes = before.has_work() && after.has_work();
  const auto likeness = [&](const OpRow& row) {
    return has_sizes ? Likeness(row.type, row.result_elements, row.flops)
                     : Likeness(row.type, 0, 0);
  };
  auto twins = twins_by_type(before, after, likeness);
  auto unmoved = twins_by_type(
      before, after, [&](const OpRow& row) { return std::pair(likeness(row), row.device); });
  result.types = rows_by("type", before, after);
  result.devices = rows_by("device", before, after);
  result.total.name = "(all)";
  for (ComparisonRow& row : result.types) {
    row.same = twins[row.name];
    result.moved += row.same - unmoved[row.name];
    result.total.before += row.before;
    result.total.after += row.after;
    result.total.same += row.same;
  }
}

bool has_same_ops(const ComparisonRow& row) {
  return row.same == row.before.count && row.same == row.after.count;
}

bool is_in_format(const Explanation& side, std::string_view format) {
  return side.overview.format.find(format) != std::string::npos;
}

// Why the two estimates do not count the same work, if so.
std::string_view unlike_estimates(const Comparison& result) {
  const auto quantizes = [](const Explanation& side) {
    return side.ops.planning && std::ranges::count(side.ops.rows, "quantize", &OpRow::type) > 0;
  };
  if (quantizes(result.before) != quantizes(result.after))
    return "Core ML's estimates charge each quantize and dequantize in full, although its compiler "
           "fuses them";
  constexpr std::string_view kFused = "compiled model (NeuralNetwork)";
  if (is_in_format(result.before, kFused) != is_in_format(result.after, kFused))
    return "only the compiled NeuralNetwork has its norms and activations fused into other layers";
  return "";
}

// Each side's ops were traced apart, so they are scaled to its time in turns.
void scale_ops_to(double call_ms, OpTable& ops) {
  const double factor = ops.total_ms > 0 ? call_ms / ops.total_ms : 0;
  for (OpRow& row : ops.rows) row.time_ms = factor * row.time_ms.value_or(0);
  ops.rest_ms *= factor;
  ops.stall_ms *= factor;
  ops.total_ms *= factor;
}

void note_stalls(Comparison& result) {
  const OpTable& a = result.before.ops;
  const OpTable& b = result.after.ops;
  const bool in_a = is_stalled(a.stall_ms, a.total_ms);
  const bool in_b = is_stalled(b.stall_ms, b.total_ms);
  if (!in_a && !in_b) return;
  result.significant.reset();
  result.notes.push_back(fmt::format(
      "The device was busy while {} timed, so the ratio of the calls says little. Without stalls, "
      "a call takes {} in A and {} in B.",
      in_a && in_b ? "both were"
      : in_a       ? "A was"
                   : "B was",
      format_ms(a.total_ms - a.stall_ms), format_ms(b.total_ms - b.stall_ms)));
}

void compare_times(Comparison& result) {
  const auto calls = [](const Explanation& side) {
    if (side.measurement) return std::optional(side.measurement->call_ms);
    return side.overview.device_times ? side.overview.device_times->call_ms : std::nullopt;
  };
  const std::optional<Spread> a = calls(result.before);
  const std::optional<Spread> b = calls(result.after);
  if (a && b && a->median > 0) {
    static_cast<TimeChange&>(result) =
        measured_change(ratio_of_spreads(*a, *b), {a->median, b->median});
    result.notes.emplace_back(
        "The two were timed apart, so a change of device, temperature or load counts as theirs. "
        "The interval spans the middle 80% of each side's calls.");
    const auto is_scant = [](const Explanation& side) {
      constexpr size_t kLeastCalls = 5;
      return side.measurement && side.measurement->calls > 0 &&
             side.measurement->calls < kLeastCalls;
    };
    if (is_scant(result.before) || is_scant(result.after)) {
      result.significant.reset();
      result.has_few_calls = true;
      result.notes.emplace_back(
          "Record at least five later calls of each, to tell a change from noise.");
    }
    note_stalls(result);
    return;
  }
  if (result.before.measurement.has_value() != result.after.measurement.has_value()) {
    result.notes.emplace_back("No ratio of times is given: only one of the two was timed.");
    return;
  }
  const OpTable& before = result.before.ops;
  const OpTable& after = result.after.ops;
  const auto total_ms = [](const OpTable& ops) {
    return ops.total_ms + (ops.planning ? ops.planning->charges_ms : 0);
  };
  // The two runtimes' estimates are on different scales.
  if (before.planning.has_value() != after.planning.has_value() || before.total_ms == 0 ||
      after.total_ms == 0)
    return;
  if (const std::string_view cause = unlike_estimates(result); !cause.empty()) {
    result.notes.push_back(fmt::format("No ratio of times is given: {}.", cause));
    return;
  }
  result.ratio = total_ms(after) / total_ms(before);
  result.call_ms = {total_ms(before), total_ms(after)};
  result.basis = std::max(before.basis, after.basis);
  if (has_same_ops(result.total) && result.moved == 0 && std::abs(*result.ratio - 1) < 1e-9)
    result.significant = false;
}

void compare_findings(Comparison& result) {
  const auto has = [](const Explanation& side, const Finding& finding) {
    return std::ranges::count(side.findings, finding.id, &Finding::id) > 0;
  };
  for (const Finding& finding : result.after.findings)
    (has(result.before, finding) ? result.kept : result.gained).push_back(finding);
  for (const Finding& finding : result.before.findings) {
    if (!has(result.after, finding)) result.lost.push_back(finding);
  }
}

// "41 quantize, 46 dequantize" for the types of which `more` has more than `fewer`.
std::string surplus(const std::vector<ComparisonRow>& rows, OpGroup ComparisonRow::*more,
                    OpGroup ComparisonRow::*fewer) {
  constexpr size_t kMostTypes = 4;
  std::vector<std::string> parts;
  size_t others = 0;
  for (const ComparisonRow& row : rows) {
    if ((row.*more).count <= (row.*fewer).count) continue;
    const size_t count = (row.*more).count - (row.*fewer).count;
    if (parts.size() < kMostTypes) {
      parts.push_back(fmt::format("{} {}", count, row.name));
    } else {
      others += count;
    }
  }
  if (others > 0) parts.push_back(count_of(others, "other op"));
  return join(parts, ", ");
}

std::string summary_of(const Comparison& result) {
  if (has_same_ops(result.total)) {
    return fmt::format(
        "Both hold the same {}{}.", count_of(result.total.same, "op"),
        result.moved == 0 ? "" : fmt::format(", and {} change device", result.moved));
  }
  std::vector<std::string> sentences;
  const ComparisonRow& heaviest = *std::ranges::max_element(
      result.types, {},
      [](const ComparisonRow& row) { return row.before.flops + row.after.flops; });
  if (heaviest.before.count == heaviest.after.count) {
    const bool is_same = has_same_ops(heaviest);
    sentences.push_back(fmt::format("Both hold {}{}{}.", is_same ? "the same " : "",
                                    count_of(heaviest.after.count, heaviest.name + " op"),
                                    is_same ? "" : ", of different sizes"));
  }
  const std::string added = surplus(result.types, &ComparisonRow::after, &ComparisonRow::before);
  const std::string dropped = surplus(result.types, &ComparisonRow::before, &ComparisonRow::after);
  if (!added.empty()) sentences.push_back(fmt::format("B adds {}.", added));
  if (!dropped.empty()) sentences.push_back(fmt::format("B drops {}.", dropped));
  return join(sentences, " ");
}

void add_notes(Comparison& result) {
  for (const auto& [a, b] :
       {std::pair(&result.before, &result.after), std::pair(&result.after, &result.before)}) {
    if (!is_in_format(*a, "NeuralNetwork") || !is_in_format(*b, "ML Program")) continue;
    result.notes.emplace_back(
        "An ML Program is specialised for the device on its first load and then cached, so its "
        "first load must not be compared with a "
        "later one, or with the NeuralNetwork's. Load each twice from an .mlmodelc at a fixed "
        "path, and compare the second loads.");
  }
}

}  // namespace

Comparison compare_methods(Explanation before, Explanation after,
                           const std::optional<TimeChange>& in_turns) {
  Comparison result{in_turns.value_or(TimeChange()), std::move(before), std::move(after)};
  if (result.call_ms) {
    scale_ops_to(result.call_ms->at(0), result.before.ops);
    scale_ops_to(result.call_ms->at(1), result.after.ops);
  }
  OpTable a = result.before.ops;
  OpTable b = result.after.ops;
  if (a.planning.has_value() != b.planning.has_value()) {
    name_by_kind(a);
    name_by_kind(b);
  }
  line_up(a, b, result);
  if (!result.ratio) compare_times(result);
  if (a.basis == Basis::Measured && b.basis == Basis::Measured) result.ops = op_changes(a, b);
  compare_findings(result);
  result.summary = summary_of(result);
  add_notes(result);
  return result;
}

bool is_bookkeeping(const OpTable& ops) {
  return !ops.rows.empty() && std::ranges::all_of(ops.rows, [](const OpRow& row) {
    return row.device == kKernelDevice && row.kind >= Kind::View && row.kind != Kind::Delegate;
  });
}

std::optional<std::string> uncosted_backend(const OpTable& ops) {
  const auto call = std::ranges::find_if(ops.rows, [](const OpRow& row) {
    return row.kind == Kind::Delegate || row.device == vulkan::kDevice;
  });
  if (call == ops.rows.end() || ops.basis == Basis::Measured) return std::nullopt;
  return call->device;
}

}  // namespace modelwhy
