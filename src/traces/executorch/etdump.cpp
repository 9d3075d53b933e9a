#include "traces/executorch/etdump.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "traces/evidence_file.h"
#include "traces/executorch/etdump_blocks.h"
#include "traces/executorch/series.h"

namespace modelwhy::executorch {
namespace {

// Core ML logs its ops in no order, and Vulkan logs spans that hold other events.
void tidy_delegate_events(std::vector<DumpEvent>& events) {
  for (auto first = events.begin(); first != events.end();) {
    const auto last = std::find_if_not(first, events.end(), std::mem_fn(&DumpEvent::is_delegated));
    if (!std::ranges::is_sorted(first, last, {}, &DumpEvent::start))
      std::ranges::stable_sort(first, last, {}, &DumpEvent::start);
    first = last == events.end() ? last : last + 1;
  }
  size_t kept = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    const DumpEvent& next = events[std::min(i + 1, events.size() - 1)];
    const bool holds_next = events[i].is_delegated && next.is_delegated &&
                            events[i].start < next.start && next.start < events[i].end &&
                            next.end <= events[i].end;
    if (!holds_next) events[kept++] = events[i];
  }
  events.resize(kept);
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
      recording_.load_ms = recording_.load_ms.value_or(0) + ms(load->start, load->end);
      if (last_end_) *last_end_ += load->end - load->start;
    } else if (!events.empty()) {
      ++unfinished_;
    }
  }

  Recording finish() {
    for (std::vector<Series>& events : routes_) add_route(std::move(events), recording_);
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
