#include "traces/executorch/series.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/limits.h"
#include "traces/executorch/vulkan_events.h"

namespace modelwhy::executorch {
namespace {

constexpr std::string_view kKernelPrefix = "native_call_";
constexpr std::string_view kDelegateEvent = "DELEGATE_CALL";

double sum(const std::vector<double>& items) {
  return std::accumulate(items.begin(), items.end(), 0.0);
}

void remark(Recording& recording, const std::string& text) {
  if (std::ranges::count(recording.remarks, text) == 0) recording.remarks.push_back(text);
}

// A delegate logs in a unit of its own choosing, so its events are held against the calls that
// contain them, of which they normally fill a fifth or more.
void mend_units(std::vector<Series>& events, Recording& recording) {
  constexpr double kLeastFill = 0.2;
  constexpr double kMostFill = 1.05;
  constexpr double kShortCallMs = 0.05;  // mostly set-up, and XNNPACK counts whole microseconds
  double inner = 0;
  double outer = 0;
  double pending = 0;
  size_t calls = 0;
  for (const Series& event : events) {
    if (event.is_delegated) pending += sum(event.ms);
    if (event.name != kDelegateEvent || pending == 0) continue;
    inner += std::exchange(pending, 0);
    outer += sum(event.ms);
    calls += event.ms.size();
  }
  if (outer <= 0) return;
  const double fill = inner / outer;
  if (fill <= kMostFill && outer < kShortCallMs * static_cast<double>(calls)) return;
  double factor = fill > kMostFill ? 1 / fill : 1;
  std::string cause = fmt::format(
      "add up to {:.3g} times the calls that hold them, so they overlap or count cycles. They are "
      "shown as shares of those calls",
      fill);
  for (const double unit : {1e-6, 1e-3, 1e3, 1e6}) {
    if (fill * unit < kLeastFill || fill * unit > kMostFill) continue;
    factor = unit;
    cause = fmt::format(
        "are {:.0f} times too {} for the calls that hold them, so they are in "
        "another unit. They were converted",
        std::max(unit, 1 / unit), unit < 1 ? "long" : "short");
  }
  if (factor == 1) return;
  for (Series& event : events) {
    if (event.is_delegated) event.scale(factor);
  }
  remark(recording, fmt::format("The delegate's own events {}.", cause));
}

void mend_vulkan_events(std::vector<Series>& events, Recording& recording) {
  constexpr double kTolerance = 1.05;  // the backend rounds the length of the GPU's tick
  if (const double excess = count_vulkan_events_once(events); excess > kTolerance)
    remark(recording,
           fmt::format("By the GPU's clock, Vulkan's shaders take {:.3g} times as long as "
                       "the CPU waited for them. They are shown as shares of that wait.",
                       excess));
}

class RouteBuilder {
 public:
  RouteBuilder(size_t calls, bool follows_load)
      : follows_load_(follows_load), first_(follows_load && calls > 1 ? 1 : 0), in_steps_(calls) {}

  void add(const Series& event) {
    static const std::map<std::string_view, Step::Sort> kSorts = {
        {"OPERATOR_CALL", Step::Sort::Kernel},
        {kDelegateEvent, Step::Sort::Delegate},
        {"JF_CALL", Step::Sort::Jump},
        {"MOVE_CALL", Step::Sort::Move},
        {"FREE_CALL", Step::Sort::Free}};
    const bool follows_kernel = std::exchange(kernel_is_open_, false);
    if (event.is_delegated) {
      inner_.push_back(&event);
    } else if (event.name.starts_with(kKernelPrefix)) {
      add_step(Step::Sort::Kernel, event).kernel = event.name.substr(kKernelPrefix.size());
      kernel_is_open_ = true;
    } else if (const auto sort = kSorts.find(event.name); sort != kSorts.end()) {
      // The OPERATOR_CALL around a named kernel adds only the dispatch, and the tracer's own time.
      if (!follows_kernel || sort->second != Step::Sort::Kernel) add_step(sort->second, event);
    } else if (event.name == kCallEvent) {
      call_ = &event;
    }
  }

  Route finish() {
    if (!inner_.empty()) {  // a table that ends inside a delegate call
      Series parent{.ms = std::vector<double>(in_steps_.size())};
      for (const Series* child : inner_)
        std::ranges::transform(parent.ms, child->ms, parent.ms.begin(), std::plus());
      add_step(Step::Sort::Delegate, parent);
    }
    const Series steps_alone{.ms = in_steps_};
    const Series& call = call_ != nullptr ? *call_ : steps_alone;
    route_.is_whole = call_ != nullptr;
    route_.calls = call.ms.size();
    route_.total_ms = sum(call.ms);
    if (follows_load_ && !call.spread) route_.first_call_ms = call.ms.at(0);
    route_.call_ms = later(call);
    route_.between_ms = median_less(call, leaves_);
    return std::move(route_);
  }

 private:
  Spread later(const Series& event) const {
    return event.spread ? *event.spread : spread_of({event.ms.begin() + first_, event.ms.end()});
  }

  // Where only medians are known, their gap also holds the stalls inside the parts. The gap of the
  // means does not, but it holds the first call's set-up, so the smaller one is the better.
  double median_less(const Series& whole, const std::vector<const Series*>& parts) const {
    Series rest{.ms = whole.ms, .mean_ms = whole.mean_ms};
    for (const Series* part : parts) rest.take_out(*part);
    const double median = later(rest).median;
    return std::min(median, rest.mean_ms.value_or(median));
  }

  Step& add_step(Step::Sort sort, const Series& event) {
    Step step{.sort = sort, .instruction = event.instruction, .ms = later(event)};
    if (sort != Step::Sort::Delegate) inner_.clear();
    for (const Series* child : inner_)
      step.inner.push_back({child->name, child->metadata, later(*child)});
    step.own_ms = inner_.empty() ? step.ms.median : median_less(event, inner_);
    if (inner_.empty()) leaves_.push_back(&event);
    leaves_.insert(leaves_.end(), inner_.begin(), inner_.end());
    inner_.clear();
    std::ranges::transform(in_steps_, event.ms, in_steps_.begin(), std::plus());
    return route_.steps.emplace_back(std::move(step));
  }

  bool follows_load_;
  std::ptrdiff_t first_;  // of the later calls
  std::vector<double> in_steps_;
  Route route_;
  std::vector<const Series*> inner_;
  std::vector<const Series*> leaves_;  // the events that hold no others
  const Series* call_ = nullptr;
  bool kernel_is_open_ = false;
};

}  // namespace

void Series::scale(double factor) {
  for (double& time : ms) time *= factor;
  if (spread) *spread = {spread->median * factor, spread->low * factor, spread->high * factor};
  if (mean_ms) *mean_ms *= factor;
}

void Series::take_out(const Series& part) {
  const auto less = [](double whole, double some) { return std::max(whole - some, 0.0); };
  std::ranges::transform(ms, part.ms, ms.begin(), less);
  if (spread && part.spread) {
    *spread = {less(spread->median, part.spread->median), less(spread->low, part.spread->low),
               less(spread->high, part.spread->high)};
  }
  mean_ms = mean_ms && part.mean_ms ? std::optional(less(*mean_ms, *part.mean_ms)) : std::nullopt;
}

void add_route(std::vector<Series> events, Recording& recording) {
  // Each route is later held against every method, and against the other routes.
  constexpr size_t kMostRoutes = 2000;
  if (events.empty()) return;
  if (recording.routes.size() == kMostRoutes)
    fail("has calls that ran more than {} different sequences of ops", kMostRoutes);
  // A kernel has two events.
  require_within_limit(events.size(), 2 * kMostModelOps, "events in one call");
  const size_t calls = events[0].ms.size();
  mend_vulkan_events(events, recording);
  mend_units(events, recording);
  // A tracer that was emptied after the load starts at some later call.
  RouteBuilder builder(calls, recording.load_ms.has_value());
  for (const Series& event : events) builder.add(event);
  recording.routes.push_back(builder.finish());
}

}  // namespace modelwhy::executorch
