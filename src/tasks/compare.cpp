#include "tasks/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "run/duel.h"
#include "tasks/profile.h"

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

void take_ratio(const Ratio& ratio, const std::array<double, 2>& call_ms, Comparison& result) {
  result.ratio = ratio.value;
  result.interval = ratio;
  result.call_ms = call_ms;
  result.basis = Basis::Measured;
  result.significant = ratio.is_significant();
}

bool ran_here(const Explanation& side) {
  return side.measurement && side.measurement->recorded_in.empty();
}

void predict_instead(const ModelOptions& options, Explanation& side) {
  if (!ran_here(side)) return;
  const std::string unconfined = side.overview.unconfined;
  side = explain_method(options, false);
  side.overview.unconfined = unconfined;
}

// Each side's ops were traced apart, so they are scaled to its time in turns.
void time_in_turns(const std::array<ModelOptions, 2>& options, Comparison& result) {
  std::array<Contender, 2> contenders;
  RunOptions run = options[0].run;
  for (const size_t side : {0, 1}) {
    const Model model = open_model(options[side]);
    const Graph& method = model.method(options[side].method);
    contenders[side] = {program_of(model, method),
                        example_inputs(model, method, options[side].inputs)};
    run.in_python = run.in_python || run_options_for(method, options[side]).in_python;
  }
  const Duel timed =
      within(options[0].path + " and " + options[1].path, [&] { return duel(contenders, run); });
  take_ratio(timed.ratio, timed.call_ms, result);
  for (const size_t side : {0, 1}) {
    OpTable& ops = (side == 0 ? result.before : result.after).ops;
    const double factor = timed.call_ms[side] / ops.total_ms;
    for (OpRow& row : ops.rows) row.time_ms = factor * row.time_ms.value_or(0);
    ops.rest_ms *= factor;
    ops.total_ms *= factor;
  }
}

void compare_times(Comparison& result) {
  const auto calls = [](const Explanation& side) {
    if (side.measurement) return std::optional(side.measurement->call_ms);
    return side.overview.device_times ? side.overview.device_times->call_ms : std::nullopt;
  };
  const std::optional<Spread> a = calls(result.before);
  const std::optional<Spread> b = calls(result.after);
  if (a && b && a->median > 0) {
    take_ratio(ratio_of_spreads(*a, *b), {a->median, b->median}, result);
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
      result.notes.emplace_back(
          "Record at least five later calls of each, to tell a change from noise.");
    }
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

Comparison compare(const ModelOptions& before, const ModelOptions& after) {
  // A model is run only if the other side can be timed too.
  const bool may_run =
      before.may_run && !is_coreml_model(before.path) && !is_coreml_model(after.path);
  Comparison result{.before = explain_method(before, may_run, false),
                    .after = explain_method(after, may_run, false)};
  const std::string not_run =
      result.before.not_run.empty() ? result.after.not_run : result.before.not_run;
  if (!not_run.empty()) {
    result.notes.push_back(fmt::format("Neither was timed here. {}.", not_run));
    predict_instead(before, result.before);
    predict_instead(after, result.after);
  }
  if (ran_here(result.before) && ran_here(result.after)) time_in_turns({before, after}, result);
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

}  // namespace modelwhy
