#include "traces/executorch/etdump.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "traces/evidence_file.h"
#include "traces/executorch/etdump_blocks.h"
#include "traces/executorch/series.h"
#include "traces/executorch/vulkan_events.h"

namespace modelwhy::executorch {
namespace {

// Core ML logs its ops in no order, and a delegate may log spans that hold other events. Vulkan's
// are on two clocks, so their starts say nothing of that.
void tidy_delegate_events(std::vector<DumpEvent>& events) {
  auto kept = events.begin();
  for (auto first = events.begin(); first != events.end();) {
    const auto last = std::find_if_not(first, events.end(), std::mem_fn(&DumpEvent::is_delegated));
    const bool has_one_clock = std::ranges::none_of(first, last, is_vulkan_span, &DumpEvent::name);
    if (has_one_clock && !std::ranges::is_sorted(first, last, {}, &DumpEvent::start))
      std::ranges::stable_sort(first, last, {}, &DumpEvent::start);
    for (; first != last; ++first) {
      const auto next = first + 1;
      const bool holds_next = has_one_clock && next != last && first->start < next->start &&
                              next->start < first->end && next->end <= first->end;
      if (!holds_next) *kept++ = *first;
    }
    if (first != events.end()) *kept++ = *first++;
  }
  events.erase(kept, events.end());
}

size_t hash_of(const std::vector<DumpEvent>& events) {
  constexpr size_t kMultiplier = 1000003;
  size_t hash = 0;
  for (const DumpEvent& event : events) {
    hash = hash * kMultiplier + std::hash<std::string_view>()(event.name);
    hash = (hash * kMultiplier + event.instruction) * kMultiplier + event.delegate_id;
  }
  return hash;
}

class Collector {
 public:
  explicit Collector(double ticks_per_second) : ticks_per_ms_(ticks_per_second / 1000) {}

  void add_block(std::vector<DumpEvent>& events) {
    const auto find = [&](std::string_view name) {
      const auto found = std::ranges::find(events, name, &DumpEvent::name);
      return found == events.end() ? nullptr : &*found;
    };
    if (const DumpEvent* call = find(kCallEvent)) {
      if (last_end_)
        recording_.idle_ms = recording_.idle_ms.value_or(0) + ms(*last_end_, call->start);
      last_end_ = call->end;
      add_call(events);
    } else if (const DumpEvent* load =
                   find(find(kLoadEvent) != nullptr ? kLoadEvent : kInitEvent)) {
      new_loads_ms_.push_back(ms(load->start, load->end));
      recording_.load_ms = recording_.load_ms.value_or(0) + new_loads_ms_.back();
      ++recording_.loads;
      if (last_end_) *last_end_ += load->end - load->start;
    } else if (!events.empty()) {
      ++unfinished_;
    }
  }

  Recording finish() {
    for (std::vector<Series>& events : routes_) add_route(std::move(events), recording_);
    if (route_loads_ms_.size() == recording_.loads) {
      for (const auto& [route, load_ms] : route_loads_ms_)
        recording_.routes.at(route).load_ms = load_ms;
    }
    if (unfinished_ > 0)
      recording_.warnings.push_back(
          fmt::format("skipped {} that did not finish", count_of(unfinished_, "call")));
    return std::move(recording_);
  }

 private:
  double ms(uint64_t start, uint64_t end) const {
    const double span = end < start ? 0 : static_cast<double>(end - start) / ticks_per_ms_;
    if (!is_amount(span)) fail("has an event of {:g} ms; is --tick-rate right?", span);
    return span;
  }

  void add_call(std::vector<DumpEvent>& events) {
    tidy_delegate_events(events);
    const auto [place, is_new] = places_.try_emplace(hash_of(events), routes_.size());
    if (is_new) routes_.push_back(series_of(events));
    // A load names no method, but a Module loads each one on its first call.
    if (is_new && new_loads_ms_.size() == 1)
      route_loads_ms_.emplace_back(place->second, new_loads_ms_[0]);
    new_loads_ms_.clear();
    std::vector<Series>& route = routes_[place->second];
    if (route.size() != events.size()) fail("damaged: its calls cannot be told apart");
    for (size_t i = 0; i < events.size(); ++i)
      route[i].ms.push_back(ms(events[i].start, events[i].end));
  }

  static std::vector<Series> series_of(const std::vector<DumpEvent>& events) {
    std::vector<Series> series;
    series.reserve(events.size());
    for (const DumpEvent& event : events) {
      series.push_back(
          {event.name.empty() ? std::to_string(event.delegate_id) : std::string(event.name),
           event.is_delegated, event.instruction, std::string(event.metadata)});
    }
    return series;
  }

  double ticks_per_ms_;
  Recording recording_{.format = "ETDump"};
  std::vector<std::vector<Series>> routes_;
  std::unordered_map<size_t, size_t> places_;
  std::vector<double> new_loads_ms_;  // since the last call
  std::vector<std::pair<size_t, double>> route_loads_ms_;
  std::optional<uint64_t> last_end_;
  size_t unfinished_ = 0;
};

}  // namespace

Recording read_etdump(const Bytes& file, double ticks_per_second) {
  Collector collector(ticks_per_second);
  size_t read = 0;
  const size_t lost = read_blocks(file, [&](std::vector<DumpEvent>& events) {
    ++read;
    collector.add_block(events);
  });
  Recording recording = collector.finish();
  if (lost > 0) {
    const uint64_t size = file.read<uint32_t>(0, "the size") + sizeof(uint32_t);
    const std::string fault =
        size > file.size() ? fmt::format("is cut off after {} of {} bytes", file.size(), size)
                           : "is damaged";
    if (recording.routes.empty()) fail("{}, and holds no whole call", fault);
    recording.lost_calls = lost - (recording.load_ms ? 0 : 1);
    recording.warnings.push_back(fmt::format("{}; skipped {}{} of its {} loads and calls", fault,
                                             size > file.size() ? "the first " : "", lost,
                                             lost + read));
  }
  if (recording.routes.empty())
    fail(
        "records no call; write it after one, from a runtime built with "
        "EXECUTORCH_ENABLE_EVENT_TRACER");
  return recording;
}

}  // namespace modelwhy::executorch
