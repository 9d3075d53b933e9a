#include "tasks/recorded.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "tasks/step_rows.h"
#include "traces/executorch/coreml_events.h"
#include "traces/executorch/match.h"
#include "traces/executorch/op_times.h"

namespace modelwhy {
namespace {

using Routes = std::vector<Route>;

double time_in(const Route& route) { return std::max(route.total_ms, route.call_ms.median); }

Routes routes_of(const Recording& recording, const Graph& method) {
  Routes matched;
  for (Route route : recording.routes) {
    if (executorch::match_route(route, method).empty()) matched.push_back(std::move(route));
  }
  return matched;
}

Measurement measurement_of(const Recording& recording, const Routes& routes) {
  Measurement measured{.recorded_in = recording.path,
                       .load_ms = recording.load_ms,
                       .first_call_ms = routes.at(0).first_call_ms};
  for (const Route& route : routes) {
    const double share = executorch::share_of_calls(route, routes);
    measured.call_ms.median += share * route.call_ms.median;
    measured.call_ms.low += share * route.call_ms.low;
    measured.call_ms.high += share * route.call_ms.high;
    measured.calls += route.calls;
  }
  if (measured.calls > 1 && measured.first_call_ms) --measured.calls;
  measured.traced_call_ms = measured.call_ms.median;
  Tally tally{.calls = recording.lost_calls,
              .total_ms = static_cast<double>(recording.lost_calls) * measured.call_ms.median,
              .idle_ms = recording.idle_ms};
  for (const Route& route : recording.routes) {
    tally.calls += route.calls;
    tally.total_ms += route.total_ms;
  }
  if (tally.calls > 0) measured.tally = tally;
  return measured;
}

// The medians of the ops do not add up to the median call, so the rest takes the difference.
void close_total(Measurement& measured) {
  OpTimes& times = measured.times;
  times.rest_ms = std::max(times.rest_ms + measured.call_ms.median - times.total_ms(), 0.0);
}

void add_remarks(const Recording& recording, const Routes& shown, Profile& profile) {
  Overview& overview = profile.overview;
  overview.records.push_back(recording.path);
  for (const std::string& warning : recording.warnings)
    overview.warnings.push_back(fmt::format("{}: {}", recording.path, warning));
  std::ranges::copy(recording.remarks, std::back_inserter(overview.remarks));
  Tally others = profile.measurement.tally.value_or(Tally());
  others.calls -= recording.lost_calls;
  others.total_ms -= static_cast<double>(recording.lost_calls) * profile.measurement.call_ms.median;
  for (const Route& route : shown) {
    others.calls -= route.calls;
    others.total_ms -= route.total_ms;
  }
  if (others.calls > 0)
    overview.remarks.push_back(fmt::format(
        "It also records {} of other methods or branches, {} in all; {}.",
        count_of(others.calls, "call"), format_ms(others.total_ms),
        overview.method.empty() ? "give the .pte to see them" : "see them with --method"));
  if (shown.size() == 1 && shown[0].calls == 1)
    overview.remarks.emplace_back(
        "Only one call was recorded. A first call also sets up XNNPACK and touches its memory, so "
        "later ones may be faster.");
  if (shown[0].steps.empty())
    overview.remarks.emplace_back("Only whole calls were traced, not their ops.");
}

Profile alone(const Recording& recording) {
  const Routes shown = {*std::ranges::max_element(recording.routes, {}, time_in)};
  Profile profile{.measurement = measurement_of(recording, shown)};
  profile.overview = {
      .path = recording.path, .format = recording.format, .file_bytes = recording.file_bytes};
  profile.ops = step_table(shown[0], profile.measurement.times);
  add_remarks(recording, shown, profile);
  return profile;
}

Profile joined(const Recording& recording, const Model& model, const Graph& method) {
  const Routes shown = routes_of(recording, method);
  Profile profile{overview_of(model, method), measurement_of(recording, shown)};
  OpTimes& times = profile.measurement.times;
  times = predicted_times(method);
  if (shown[0].steps.empty()) {
    times.scale_to(profile.measurement.call_ms.median);
  } else {
    times = executorch::op_times(method, shown, times);
    close_total(profile.measurement);
  }
  profile.ops = executorch_op_table(method, times);
  add_inner_rows(*std::ranges::max_element(shown, {}, time_in), profile.ops);
  add_remarks(recording, shown, profile);
  return profile;
}

Profile joined(Profile saved, const Model& model, const Graph& method) {
  OpTimes times = predicted_times(method);
  OpTable table = executorch_op_table(method, times);
  const auto is_same = [](const OpRow& a, const OpRow& b) {
    return a.name == b.name && a.inputs == b.inputs && a.outputs == b.outputs;
  };
  const auto [ours, theirs] = std::ranges::mismatch(table.rows, saved.ops.rows, is_same);
  if (ours != table.rows.end() || theirs != saved.ops.rows.end())
    fail("{}: is not a profile of {}: it has {}, the model has {}, and they differ from op {} on",
         saved.measurement.recorded_in, model.path, count_of(saved.ops.rows.size(), "op"),
         table.rows.size(), ours - table.rows.begin());
  std::ranges::fill(times.op_ms, 0);
  for (const OpRow& row : table.rows)
    times.op_ms[row.op] = saved.measurement.times.op_ms[row.index];
  saved.measurement.times.op_ms = times.op_ms;
  table = executorch_op_table(method, saved.measurement.times);
  for (OpRow& row : table.rows) row.least_ms = saved.ops.rows[row.index].least_ms;
  saved.ops = std::move(table);
  saved.overview = overview_of(model, method);
  saved.overview.records = {saved.measurement.recorded_in};
  return saved;
}

}  // namespace

std::string recorded_method(const Recording& recording, const Model& model,
                            const std::string& wanted) {
  const Graph* best = &model.method(wanted);
  const auto time_of = [&](const Graph& method) {
    const Routes routes = routes_of(recording, method);
    double ms = routes.empty() ? -1 : 0;
    for (const Route& route : routes) ms += time_in(route);
    return ms;
  };
  double most_ms = time_of(*best);
  const Graph* other = nullptr;
  for (const Graph& method : model.methods) {
    const double ms = &method == best || method.ops.empty() ? -1 : time_of(method);
    if (ms <= most_ms) continue;
    if (wanted.empty()) std::tie(best, most_ms) = std::pair(&method, ms);
    other = &method;
  }
  if (most_ms >= 0) return best->name;
  if (other != nullptr)
    fail("{}: records no call of '{}', but some of '{}'", recording.path, wanted, other->name);
  Route route = recording.routes.at(0);
  fail("{}: is not a recording of {}: {}", recording.path, model.path,
       executorch::match_route(route, *best));
}

Workload recorded_workload(const Recording& recording, const Model& model,
                           const std::string& main) {
  std::vector<const Graph*> methods = {&model.method(main)};
  for (const Graph& method : model.methods) {
    if (!method.ops.empty()) methods.push_back(&method);
  }
  Workload workload{Workload::Source::Recorded};
  for (const Route& route : recording.routes) {
    const auto method = std::ranges::find_if(methods, [&](const Graph* graph) {
      Route matched = route;
      return executorch::match_route(matched, *graph).empty();
    });
    if (method != methods.end()) workload.calls[(*method)->name] += route.calls;
  }
  return workload;
}

Profile recorded_profile(const Subject& subject) {
  if (!subject.pte) return subject.recording ? alone(*subject.recording) : subject.saved.value();
  const Graph& method = *subject.graph;
  return subject.recording ? joined(*subject.recording, *subject.pte, method)
                           : joined(subject.saved.value(), *subject.pte, method);
}

std::optional<coreml::Record> coreml_record(const Subject& subject) {
  if (!subject.recording || !subject.pte) return std::nullopt;
  const Routes routes = routes_of(*subject.recording, *subject.graph);
  coreml::Record record = within(subject.recording->path, [&] {
    return executorch::coreml_record_of(*std::ranges::max_element(routes, {}, time_in));
  });
  record.path = subject.recording->path;
  return record.ops.empty() ? std::nullopt : std::optional(record);
}

void take_recorded_times(const Profile& recorded, Overview& overview, OpTable& table) {
  std::map<int32_t, double> measured_ms;
  std::map<int32_t, double> weights;
  const auto weight_of = [](const OpRow& row) { return row.share.value_or(0) + 1e-12; };
  for (const OpRow& row : recorded.ops.rows)
    measured_ms[row.instruction] += row.time_ms.value_or(0);
  for (const OpRow& row : table.rows) weights[row.instruction] += weight_of(row);
  table.total_ms = recorded.ops.total_ms;
  table.rest_ms = table.total_ms;
  for (OpRow& row : table.rows) {
    row.time_ms = measured_ms[row.instruction] * weight_of(row) / weights[row.instruction];
    row.share = table.total_ms > 0 ? *row.time_ms / table.total_ms : 0;
    table.rest_ms = std::max(table.rest_ms - *row.time_ms, 0.0);
    if (row.device == kKernelDevice || row.device == kXnnpackDevice) row.basis = Basis::Measured;
  }
  if (std::ranges::count(overview.records, recorded.measurement.recorded_in) == 0)
    overview.records.push_back(recorded.measurement.recorded_in);
  overview.warnings = recorded.overview.warnings;
  for (const std::string& remark : recorded.overview.remarks) {
    if (std::ranges::count(overview.remarks, remark) == 0) overview.remarks.push_back(remark);
  }
}

}  // namespace modelwhy
