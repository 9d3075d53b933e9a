#include <algorithm>
#include <numeric>

#include "backends/vulkan/nodes.h"
#include "base/progress.h"
#include "base/text.h"
#include "device/interleaved.h"
#include "device/place.h"
#include "tasks/lineup_steps.h"
#include "tasks/profile.h"
#include "tasks/subject.h"

namespace modelwhy {
namespace {

// An estimate, or a time from another session, tells two models apart only beyond this each way.
constexpr double kRoughMargin = 1.05;

TimeScale scale_of_machine(const std::string& name) {
  if (!name.empty()) return {std::string(kTimedOnDevice), Basis::Measured, "measured on " + name};
  return {std::string(kTimedHere), Basis::Measured,
          "measured on this machine; a phone's times will differ"};
}

LineupTime rough_time(TimeScale scale, double ms) {
  return {std::move(scale), ms, ms / kRoughMargin, ms * kRoughMargin};
}

TimeScale scale_of_measurement(const Explanation& method) {
  const std::string& file = method.measurement->recorded_in;
  if (file.empty()) return scale_of_machine(method.measurement->machine);
  if (method.measurement->threads > 0)
    return {"saved profile", Basis::Measured,
            "from each model's saved profile; comparable if one machine made them"};
  return {std::string(kRecorded), Basis::Measured,
          "from each model's recording; comparable if one device made them"};
}

TimeScale scale_of_coreml(const Explanation& method) {
  const OpTable& ops = method.ops;
  if (ops.basis == Basis::Planned)
    return {"Core ML's plan", Basis::Planned, "Core ML's own estimates, good only for ranking"};
  const std::string title = ops.planning->chip + " estimate";
  if (std::ranges::count(ops.rows, "quantize", &OpRow::type) > 0)
    return {"int8 " + title, Basis::Predicted,
            "charges each quantize and dequantize in full, although Core ML fuses them"};
  if (method.overview.format.find("compiled model (NeuralNetwork)") != std::string::npos)
    return {"fused " + title, Basis::Predicted,
            "of a compiled NeuralNetwork, whose norms and activations cost nothing"};
  return {title, Basis::Predicted,
          "predicted for Core ML, with its launches and switches, and good only for ranking"};
}

std::optional<LineupTime> time_of_a_call(const Explanation& method) {
  const auto of_calls = [](TimeScale scale, const Spread& calls) {
    const LineupTime rough = rough_time(std::move(scale), calls.median);
    return LineupTime{rough.scale, rough.ms, std::min(rough.low_ms, calls.low),
                      std::max(rough.high_ms, calls.high)};
  };
  if (method.measurement)
    return of_calls(scale_of_measurement(method), method.measurement->call_ms);
  if (const auto& device = method.overview.device_times; device && device->call_ms)
    return of_calls({device->machine, Basis::Measured, "measured on that device"},
                    *device->call_ms);
  const OpTable& ops = method.ops;
  if (ops.total_ms <= 0) return std::nullopt;
  if (ops.planning)
    return rough_time(scale_of_coreml(method), ops.total_ms + ops.planning->charges_ms);
  if (std::ranges::count(ops.rows, Kind::Delegate, &OpRow::kind) > 0) return std::nullopt;
  if (std::ranges::count(method.overview.delegates, vulkan::kDevice) > 0)
    return rough_time({"Vulkan estimate", Basis::Predicted,
                       "predicted with guessed rates of a phone's GPU, and good only for ranking"},
                      ops.total_ms);
  return rough_time({"CPU estimate", Basis::Predicted,
                     "predicted for ExecuTorch from the graph, and good only for ranking"},
                    ops.total_ms);
}

void add_calls_to(std::optional<LineupTime>& total, const LineupTime& call, size_t calls) {
  if (!total) total = LineupTime{call.scale};
  for (const auto part : {&LineupTime::ms, &LineupTime::low_ms, &LineupTime::high_ms})
    (*total).*part += static_cast<double>(calls) * call.*part;
}

// Nothing unless every method that is called has a time, and all on one scale.
std::optional<LineupTime> time_from_files(const LineupRow& row) {
  std::optional<LineupTime> total;
  for (const Explanation& method : row.explanation->methods) {
    const size_t calls = row.workload.calls_of(method.overview.method);
    if (calls == 0) continue;
    const std::optional<LineupTime> call = time_of_a_call(method);
    if (!call || (total && total->scale != call->scale)) return std::nullopt;
    add_calls_to(total, *call, calls);
  }
  return total;
}

// Each recording holds its own number of calls, so the first one's proportions serve for all.
void share_workload(const std::vector<LineupRow*>& rows) {
  Workload common;
  for (const LineupRow* row : rows) {
    if (!common.is_known() && row->explanation->methods.size() > 1)
      common = row->explanation->workload;
  }
  size_t rounds = 0;
  for (const auto& [name, calls] : common.calls) rounds = std::gcd(rounds, calls);
  for (auto& [name, calls] : common.calls) calls /= std::max<size_t>(rounds, 1);
  for (LineupRow* row : rows) {
    const std::vector<MethodCost>& costs = row->explanation->costs;
    const bool has_all = std::ranges::all_of(common.calls, [&](const auto& entry) {
      return std::ranges::count(costs, entry.first, &MethodCost::name) > 0;
    });
    row->workload = row->options.workload.is_known() || !has_all ? row->options.workload : common;
  }
}

// One method of one row.
struct Starter {
  LineupRow* row;
  MethodToTime contender;
  RunOptions run;
};
using Heat = std::vector<Starter>;

// One that crashes or hangs must not end the timing of the others, so each is tried alone first.
std::vector<Starter> tried_alone(LineupRow& row) {
  const Progress progress("Trying " + row.name);
  std::vector<Starter> starters;
  for (const Subject& subject : open_subjects(row.options).methods) {
    const Model& model = *subject.pte;
    const Graph& method = model.method(subject.graph->name);
    if (row.workload.calls_of(method.name) == 0) continue;
    const Starter& starter = starters.emplace_back(
        Starter{&row,
                {program_of(model, method), example_inputs(model, method, subject.options.inputs)},
                run_options_for(method, row.options)});
    Runner runner(starter.run);
    const Runner::Session session = runner.load(starter.contender.program);
    runner.set_inputs(session, starter.contender.inputs);
    runner.call(session, 1);
  }
  return starters;
}

// A timing holds all its models at once.
std::vector<Heat> heats_that_fit(const std::vector<Starter>& starters) {
  std::vector<Heat> heats;
  uint64_t held_bytes = 0;
  for (const Starter& starter : starters) {
    const uint64_t bytes = starter.row->memory_bytes.value_or(0);
    if (heats.empty() || held_bytes + bytes > starter.run.place().memory_bytes() / 2) {
      heats.emplace_back();
      held_bytes = 0;
    }
    heats.back().push_back(starter);
    held_bytes += bytes;
  }
  return heats;
}

// The time of a call of each.
std::vector<LineupTime> run_heat(const Heat& heat, bool is_only_heat) {
  std::vector<MethodToTime> contenders;
  RunOptions run = heat[0].run;
  for (const Starter& starter : heat) {
    contenders.push_back(starter.contender);
    run.in_python |= starter.run.in_python;
  }
  const InterleavedTiming timed = time_interleaved(contenders, run);
  const double first_ms = timed.entries[0].call_ms;
  std::vector<LineupTime> times;
  for (const InterleavedTiming::Entry& entry : timed.entries) {
    LineupTime& call =
        times.emplace_back(rough_time(scale_of_machine(run.machine()), entry.call_ms));
    call.low_ms = std::min(first_ms * entry.ratio.low, is_only_heat ? call.ms : call.low_ms);
    call.high_ms = std::max(first_ms * entry.ratio.high, is_only_heat ? call.ms : call.high_ms);
  }
  return times;
}

// A timing for each name of a method, so that like runs against like.
std::map<std::string, std::vector<Starter>> starters_of(const std::vector<LineupRow*>& rows) {
  std::map<std::string, std::vector<Starter>> by_method;
  for (LineupRow* row : rows) {
    if (row->lacks_weights) continue;
    const std::string reason = failure_of(row->options.path, [&] {
      const bool has_methods = row->explanation->methods.size() > 1;
      for (const Starter& starter : tried_alone(*row))
        by_method[has_methods ? starter.contender.program.method : ""].push_back(starter);
    });
    if (!reason.empty() && (!row->outputs || row->outputs->obstacle != reason))
      row->notes.push_back("not run here: " + reason);
  }
  return by_method;
}

void time_here(const std::vector<LineupRow*>& rows, Lineup& lineup) {
  std::map<LineupRow*, std::optional<LineupTime>> totals;
  std::map<LineupRow*, std::string> failures;
  bool were_parted = false;
  for (const auto& [method, starters] : starters_of(rows)) {
    const std::vector<Heat> heats = heats_that_fit(starters);
    were_parted = were_parted || heats.size() > 1;
    for (const Heat& heat : heats) {
      std::vector<LineupTime> times;
      const std::string reason = failure_of("", [&] { times = run_heat(heat, heats.size() == 1); });
      for (size_t i = 0; i < heat.size(); ++i) {
        LineupRow* row = heat[i].row;
        if (reason.empty()) {
          add_calls_to(totals[row], times[i],
                       row->workload.calls_of(heat[i].contender.program.method));
        } else {
          failures[row] = reason;
        }
      }
    }
  }
  for (const auto& [row, reason] : failures) row->notes.push_back("not timed: " + reason);
  for (const auto& [row, total] : totals) {
    if (failures.contains(row)) continue;
    std::erase_if(row->times,
                  [](const LineupTime& time) { return time.scale.basis != Basis::Measured; });
    row->times.push_back(*total);
  }
  if (were_parted)
    lineup.notes.emplace_back(
        "The models do not fit in memory together, so they were timed in groups, one after "
        "another.");
}

}  // namespace

void time_rows(Lineup& lineup, bool may_run) {
  std::vector<LineupRow*> rows =
      rows_where(lineup, [](const LineupRow& row) { return row.explanation.has_value(); });
  share_workload(rows);
  for (LineupRow* row : rows) {
    if (const std::optional<LineupTime> time = time_from_files(*row)) row->times.push_back(*time);
  }
  std::erase_if(rows, [](const LineupRow* row) {
    return row->calls_coreml() || row->explanation->methods[0].is_without_model;
  });
  // This machine's times would add nothing to a recording of each.
  const bool are_recorded = std::ranges::all_of(rows, [&](const LineupRow* row) {
    return !row->times.empty() && row->times[0].scale.basis == Basis::Measured &&
           row->times[0].scale == rows[0]->times[0].scale;
  });
  if (may_run && !are_recorded) time_here(rows, lineup);
}

}  // namespace modelwhy
