#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/privacy.h"
#include "base/text.h"
#include "report/flame/flame.h"
#include "report/json/parts.h"

namespace modelwhy {

std::string folded_text(const Flame& flame) {
  const double scale = flame.ms_per_unit && flame.unit != "samples" ? *flame.ms_per_unit * 1e6 : 1;
  std::vector<std::string> lines;
  for (const Flame::Node& node : flame.nodes) {
    if (node.own <= 0) continue;
    std::vector<std::string> names;
    for (const Flame::Node* up = &node; up->depth > 0; up = &flame.nodes[up->parent])
      std::ranges::replace(names.emplace_back(reportable(up->name)), ';', ':');
    std::ranges::reverse(names);
    // Samples with unequal periods have fractions, which flamegraph.pl takes.
    const double count =
        scale == 1 ? std::round(node.own * 1e3) / 1e3 : std::round(node.own * scale);
    lines.push_back(
        fmt::format("{} {:.{}f}\n", join(names, ";"), count, count == std::floor(count) ? 0 : 3));
  }
  std::ranges::sort(lines);
  return join(lines, "");
}

std::string trace_json(const std::vector<Flame>& flames) {
  std::vector<std::string> events;
  const auto add = [&](Json event) {
    hide_private_folders(event);
    events.push_back(event.dump(-1, ' ', true, Json::error_handler_t::replace));
  };
  int process = 0;
  for (const Flame& flame : flames) {
    const auto name_track = [&](const char* kind, const std::string& name) {
      add({{"ph", "M"},
           {"name", kind},
           {"pid", process},
           {"tid", process},
           {"args", {{"name", name}}}});
    };
    ++process;
    name_track("process_name", flame.title);
    name_track("thread_name", flame.ms_per_unit
                                  ? "totals, end to end"
                                  : fmt::format("not times: 1 ms stands for 1 of {:.0f} {}",
                                                flame.total(), flame.unit));
    // Perfetto rounds to nanoseconds, and drops a slice that then outlasts its parent.
    const double ns_per_unit = flame.ms_per_unit.value_or(1) * 1e6;
    const std::vector<double> starts = flame.starts();
    std::vector<double> ends_ns(starts.size(), INFINITY);
    for (size_t i = 1; i < flame.nodes.size(); ++i) {
      const Flame::Node& node = flame.nodes[i];
      ends_ns[i] =
          std::min(std::round((starts[i] + node.total) * ns_per_unit), ends_ns[node.parent]);
      const double start_ns = std::min(std::round(starts[i] * ns_per_unit), ends_ns[i]);
      add({{"ph", "X"},
           {"name", node.label},
           {"cat", flame.category_of(node)},
           {"pid", process},
           {"tid", process},
           {"ts", start_ns / 1e3},
           {"dur", (ends_ns[i] - start_ns) / 1e3},
           {"args", {{"name", node.name}, {"detail", or_null(node.detail)}}}});
    }
  }
  return "{\"traceEvents\": [\n" + join(events, ",\n") + "\n]}\n";
}

}  // namespace modelwhy
