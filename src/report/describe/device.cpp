#include "report/describe/device.h"

#include <fmt/format.h>

#include "base/text.h"

namespace modelwhy {
namespace {

std::string size_of(uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string range_of(double from, double to, int digits) {
  const std::string first = fmt::format("{:.{}f}", from, digits);
  const std::string last = fmt::format("{:.{}f}", to, digits);
  return first == last ? first : first + " to " + last;
}

// "4 Cortex-A715 at 2.37 GHz"
std::string words_for(const Cluster& cluster) {
  const std::string cores = cluster.core.empty()
                                ? count_of(cluster.count, "core")
                                : fmt::format("{} {}", cluster.count, cluster.core);
  return cluster.max_mhz > 0 ? fmt::format("{} at {:.2f} GHz", cores, cluster.max_mhz / 1000)
                             : cores;
}

std::string chip_sentence(const DeviceReport& device) {
  Lines clusters;
  for (const Cluster& cluster : device.clusters) clusters.push_back(words_for(cluster));
  Lines parts = {device.name + ", " + device.system, join(clusters, ", "),
                 join(device.features, ", ")};
  std::erase(parts, "");
  return "Device: " + join(parts, "; ");
}

std::string run_sentence(const DeviceReport& device) {
  if (!device.has_run) return "No model was run on it.";
  const Conditions& seen = device.conditions;
  Lines parts;
  if (device.is_on_big_cores) parts.emplace_back("big cores only");
  if (device.caches_weights) parts.emplace_back("apps there have the weight cache on");
  if (const auto& mhz = seen.clock_mhz)
    parts.push_back(fmt::format("clock {} GHz", range_of(mhz->at(0) / 1000, mhz->at(1) / 1000, 1)));
  if (const auto& heat = seen.celsius)
    parts.push_back(range_of(heat->at(0), heat->at(1), 0) + " C");
  if (!seen.clock_mhz && !seen.celsius) parts.emplace_back("no clock or temperature was read");
  if (seen.paused_s > 0) parts.push_back(fmt::format("paused {:.0f} s to cool", seen.paused_s));
  if (const uint64_t sent = device.sent_model_bytes + device.sent_runner_bytes)
    parts.push_back("sent " + size_of(sent));
  return "This run: " + join(parts, "; ");
}

Table table_of_tests(const DeviceCheck& check) {
  Table table{.title = "Tests",
              .header = {"test", "error", ""},
              .alignment = "lrl",
              .caption = "Each is a small model, whose outputs there are held to those here."};
  for (const DeviceCheck::Test& test : check.tests) {
    table.rows.push_back({test.name, test.problem.empty() ? fmt::format("{:.1e}", test.error) : "",
                          test.has_passed()      ? "passed"
                          : test.problem.empty() ? "FAILED"
                                                 : "FAILED: " + test.problem});
  }
  return table;
}

Table table_of_rates(const Target& target) {
  Table table{
      .title = "Rates", .header = {"rate", ""}, .alignment = "lr", .caption = target.source};
  for (const auto& [name, rate] : rates_of(target))
    table.rows.push_back({name, fmt::format("{:g}", rate)});
  return table;
}

std::string verdict_on(const DeviceCheck& check) {
  if (check.freed_bytes)
    return fmt::format("Removed {} from {}.", size_of(*check.freed_bytes), check.machine);
  if (!check.target_path.empty())
    return fmt::format("Wrote {}. Give it to `fix` or `explain` as --target.", check.target_path);
  if (check.tests.empty()) return "It is ready. Name it to a command with --on.";
  return check.has_passed() ? "All tests passed." : "A test failed. Please send us this report.";
}

}  // namespace

Description describe(const DeviceCheck& check) {
  Description description{.title = check.machine.empty() ? "This machine" : check.machine};
  description.verdict.text = verdict_on(check);
  if (!check.unconfined.empty())
    description.sources.say(
        fmt::format("Models run there without a whole sandbox: {}.", check.unconfined),
        Tone::Warning);
  if (!check.tests.empty()) description.body.add(table_of_tests(check));
  if (check.target) description.body.add(table_of_rates(*check.target));
  if (!check.coreml.empty()) description.closing.say_apart("Core ML: " + check.coreml);
  if (check.kept_bytes.value_or(0) > 0) {
    description.closing.say_apart(fmt::format("modelwhy keeps {} on it, which --clear removes.",
                                              size_of(check.kept_bytes.value_or(0))));
  }
  return description;
}

std::string doubt_of(const DeviceReport& device) {
  if (device.conditions.doubts.empty()) return "";
  return fmt::format(
      "Do not trust the device's times: {}. Let it cool, turn any battery saver off, and run "
      "again.",
      join(device.conditions.doubts, ", and "));
}

void add_device(Description& description, const DeviceReport& device) {
  Blocks lines;
  lines.say(chip_sentence(device));
  lines.say(run_sentence(device), Tone::Faint);
  Blocks& sources = description.sources;
  sources.insert(sources.begin(), lines.begin(), lines.end());
  sources.say(doubt_of(device), Tone::Warning);
}

}  // namespace modelwhy
