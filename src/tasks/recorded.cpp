#include "tasks/recorded.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cost/executorch_time.h"
#include "tasks/step_rows.h"
#include "traces/executorch/coreml_events.h"
#include "traces/executorch/op_times.h"
#include "traces/executorch/vulkan_events.h"

namespace modelwhy {
namespace {

using Routes = std::vector<Route>;

Routes routes_of(const Recording& recording, const std::string& method) {
  Routes routes;
  for (const Route& route : recording.routes) {
    if (route.method == method) routes.push_back(route);
  }
  return routes;
}

const Route& costliest_of(const Routes& routes) {
  return *std::ranges::max_element(routes, {}, &Route::time_ms);
}

// The method's own load if the recording shows which that is, or else all of them.
void take_load(const Recording& recording, const Routes& routes, Measurement& measured) {
  const auto has_load = [](const Route& route) { return route.load_ms.has_value(); };
  if (std::ranges::none_of(recording.routes, has_load)) {
    measured.load_ms = recording.load_ms;
    measured.loads = recording.loads;
    return;
  }
  measured.loads = std::ranges::count_if(routes, has_load);
  for (const Route& route : routes) {
    if (route.load_ms) measured.load_ms = measured.load_ms.value_or(0) + *route.load_ms;
  }
}

Measurement measurement_of(const Recording& recording, const Routes& routes) {
  Measurement measured{.recorded_in = recording.path, .first_call_ms = routes.at(0).first_call_ms};
  take_load(recording, routes, measured);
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
              .idle_ms = recording.idle_ms,
              .load_ms = recording.load_ms};
  for (const Route& route : recording.routes) {
    tally.calls += route.calls;
    tally.total_ms += route.total_ms;
  }
  if (tally.calls > 0) measured.tally = tally;
  return measured;
}

// With the model, the wait for the GPU is in no op's row.
void remark_on_gpu(const Routes& routes, Overview& overview) {
  using Role = executorch::VulkanEvent::Role;
  std::map<Role, double> ms;
  for (const Route& route : routes) {
    const double share = executorch::share_of_calls(route, routes);
    for (const Step& step : route.steps) {
      for (const Step::Inner& event : step.inner) {
        if (const auto known = executorch::vulkan_event_of(event.name))
          ms[known->role] += share * event.ms.median;
      }
    }
  }
  if (ms[Role::Wait] > 0)
    overview.remarks.push_back(fmt::format(
        "Of the time between ops, {} goes to submitting Vulkan's shaders and waiting for the GPU.",
        format_ms(ms[Role::Wait])));
  if (ms[Role::AllShaders] > 0)
    overview.remarks.emplace_back(
        "The GPU did not time its shaders, so Vulkan's nodes share its time as predicted.");
}

void add_remarks(const Recording& recording, const Routes& shown, Profile& profile) {
  Overview& overview = profile.overview;
  overview.records.push_back(recording.path);
  for (const std::string& warning : recording.warnings)
    overview.warnings.push_back(fmt::format("{}: {}", recording.path, warning));
  std::ranges::copy(recording.remarks, std::back_inserter(overview.remarks));
  if (const std::vector<std::string>& others = costliest_of(shown).also_fits; !others.empty())
    overview.remarks.push_back(fmt::format(
        "These calls fit {} too, and a recording names no method. They are all counted for {}.",
        join(others, " and "), overview.method));
  if (shown.size() == 1 && shown[0].calls == 1)
    overview.remarks.emplace_back(
        "Only one call was recorded. A first call also sets up XNNPACK and touches its memory, so "
        "later ones may be faster.");
  if (shown[0].steps.empty())
    overview.remarks.emplace_back("Only whole calls were traced, not their ops.");
}

Profile alone(const Recording& recording, const std::string& method) {
  const Routes shown = routes_of(recording, method);
  Profile profile{.measurement = measurement_of(recording, shown)};
  profile.overview = {.path = recording.path,
                      .format = recording.format,
                      .file_bytes = recording.file_bytes,
                      .method = method};
  for (const Route& route : recording.routes) {
    if (!route.method.empty()) profile.overview.methods.push_back(route.method);
  }
  profile.ops = step_table(shown[0], profile.measurement.times);
  add_remarks(recording, shown, profile);
  return profile;
}

Profile joined(const Recording& recording, const Model& model, const Graph& method) {
  const Routes shown = routes_of(recording, method.name);
  Profile profile{overview_of(model, method), measurement_of(recording, shown)};
  OpTimes& times = profile.measurement.times;
  times = predicted_times(method);
  if (shown[0].steps.empty()) {
    times.scale_to(profile.measurement.call_ms.median);
  } else {
    times = executorch::op_times(method, shown, times);
  }
  profile.ops = executorch_op_table(method, times);
  add_inner_rows(costliest_of(shown), profile.ops);
  add_remarks(recording, shown, profile);
  if (std::ranges::count(profile.ops.rows, Kind::Delegate, &OpRow::kind) == 0)
    remark_on_gpu(shown, profile.overview);
  return profile;
}

Profile joined(Profile saved, const Model& model, const Graph& method) {
  OpTimes times = predicted_times(method);
  OpTable table = executorch_op_table(method, times);
  // A dynamic method may have been profiled at any size.
  const bool is_dynamic = std::ranges::any_of(model.method(method.name).values, &Value::dynamic);
  const auto fixed_part = [&](std::string_view type) {
    return is_dynamic ? type.substr(0, type.find_first_of("<[")) : type;
  };
  const auto is_same = [&](const OpRow& a, const OpRow& b) {
    return a.name == b.name && std::ranges::equal(a.inputs, b.inputs, {}, fixed_part, fixed_part) &&
           std::ranges::equal(a.outputs, b.outputs, {}, fixed_part, fixed_part);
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

Profile recorded_profile(const Subject& subject) {
  if (!subject.pte)
    return subject.recording ? alone(*subject.recording, subject.options.method)
                             : subject.saved.value();
  const Graph& method = *subject.graph;
  return subject.recording ? joined(*subject.recording, *subject.pte, method)
                           : joined(subject.saved.value(), *subject.pte, method);
}

std::optional<coreml::Record> coreml_record(const Subject& subject) {
  if (!subject.recording || !subject.pte) return std::nullopt;
  const Routes routes = routes_of(*subject.recording, subject.graph->name);
  coreml::Record record = within(
      subject.recording->path, [&] { return executorch::coreml_record_of(costliest_of(routes)); });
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
  table.stall_ms = std::min(recorded.ops.stall_ms, table.rest_ms);
  if (std::ranges::count(overview.records, recorded.measurement.recorded_in) == 0)
    overview.records.push_back(recorded.measurement.recorded_in);
  std::ranges::copy(recorded.overview.warnings, std::back_inserter(overview.warnings));
  for (const std::string& remark : recorded.overview.remarks) {
    if (std::ranges::count(overview.remarks, remark) == 0) overview.remarks.push_back(remark);
  }
}

}  // namespace modelwhy
