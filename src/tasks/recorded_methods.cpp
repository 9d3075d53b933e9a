#include "tasks/recorded_methods.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "tasks/modules.h"
#include "tasks/step_rows.h"
#include "traces/executorch/match.h"

namespace modelwhy {
namespace {

template <typename Predicate>
void remark_on_routes(Recording& recording, std::string_view what, Predicate is_meant) {
  Tally tally;
  for (const Route& route : recording.routes) {
    if (!is_meant(route)) continue;
    tally.calls += route.calls;
    tally.total_ms += route.total_ms;
  }
  if (tally.calls > 0)
    recording.remarks.push_back(fmt::format("It also records {} {}, {} in all.",
                                            count_of(tally.calls, "call"), what,
                                            format_ms(tally.total_ms)));
}

void remark_on_other_methods(Recording& recording, const std::string& wanted) {
  remark_on_routes(recording, "of other methods", [&](const Route& route) {
    return !wanted.empty() && !route.method.empty() && route.method != wanted;
  });
}

std::vector<const Graph*> methods_that_fit(const Route& route, const Model& model) {
  std::vector<std::pair<const Graph*, Route>> fits;
  for (const Graph& method : model.methods) {
    if (method.ops.empty() && model.methods.size() > 1) continue;
    Route numbered = route;
    if (executorch::match_route(numbered, method).empty())
      fits.emplace_back(&method, std::move(numbered));
  }
  std::map<size_t, std::vector<const Graph*>> by_misfit;
  for (const auto& [method, numbered] : fits)
    by_misfit[fits.size() > 1 ? executorch::unmatched_nodes(numbered, *method) : 0].push_back(
        method);
  return by_misfit.empty() ? std::vector<const Graph*>() : by_misfit.begin()->second;
}

}  // namespace

std::string match_methods(Recording& recording, const Model& model, const std::string& wanted) {
  const Graph* main = &model.method(wanted);
  std::vector<std::vector<const Graph*>> fits;
  std::map<const Graph*, double> recorded_ms;
  for (const Route& route : recording.routes) {
    for (const Graph* method : fits.emplace_back(methods_that_fit(route, model)))
      recorded_ms[method] += route.time_ms();
  }
  if (recorded_ms.empty())
    fail("{}: is not a recording of {}: {}", recording.path, model.path,
         executorch::match_route(recording.routes.at(0), *main));
  const auto [costliest, most_ms] =
      *std::ranges::max_element(recorded_ms, {}, [](const auto& entry) { return entry.second; });
  if (!wanted.empty() && !recorded_ms.contains(main))
    fail("{}: records no call of '{}', but some of '{}'", recording.path, wanted, costliest->name);
  if (wanted.empty() && (!recorded_ms.contains(main) || recorded_ms[main] < most_ms))
    main = costliest;

  for (size_t i = 0; i < fits.size(); ++i) {
    if (fits[i].empty()) continue;
    Route& route = recording.routes[i];
    const Graph* method = std::ranges::count(fits[i], main) > 0 ? main : fits[i][0];
    executorch::match_route(route, *method);
    route.method = method->name;
    for (const Graph* other : fits[i]) {
      if (other != method) route.also_fits.push_back(other->name);
    }
  }
  remark_on_other_methods(recording, wanted);
  remark_on_routes(recording, "of no method of this file",
                   [](const Route& route) { return route.method.empty(); });
  return main->name;
}

std::vector<std::string> name_methods(Recording& recording, const executorch::EtRecord* etrecord,
                                      const std::string& wanted) {
  constexpr size_t kMostShown = 12;  // a loop gives a route for each number of turns
  std::vector<Route>& routes = recording.routes;
  if (routes.size() == 1) return {""};
  std::vector<size_t> shown(routes.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, std::greater(), [&](size_t i) { return routes[i].time_ms(); });
  shown.resize(std::min(shown.size(), kMostShown));
  std::vector<std::string> names;
  bool has_made_up_names = false;
  for (const size_t i : shown) {
    OpTimes times;
    std::string name =
        etrecord == nullptr ? "" : only_method_like(*etrecord, step_table(routes[i], times));
    if (name.empty() || std::ranges::count(names, name) > 0) {
      name = fmt::format("method{}", i + 1);
      has_made_up_names = true;
    }
    names.push_back(routes[i].method = name);
  }
  if (has_made_up_names)
    recording.remarks.emplace_back(
        "A recording names no methods, so each sequence of ops is shown as one, numbered by its "
        "first call. Give the .pte for their names.");
  remark_on_other_methods(recording, wanted);
  remark_on_routes(recording, "that ran yet other sequences of ops",
                   [](const Route& route) { return route.method.empty(); });
  if (wanted.empty()) return names;
  if (std::ranges::count(names, wanted) == 0)
    fail("{}: has no method '{}'; without its .pte it has {}", recording.path, wanted,
         join(names, ", "));
  return {wanted};
}

Workload recorded_workload(const Recording& recording) {
  Workload workload;
  for (const Route& route : recording.routes) {
    if (route.method.empty()) continue;
    workload.source = Workload::Source::Recorded;
    workload.calls[route.method] += route.calls;
  }
  return workload;
}

}  // namespace modelwhy
