#include "report/measurement_text.h"

#include <fmt/format.h>

#include "base/text.h"

namespace modelwhy {

std::string format_times(double ratio) {
  return fmt::format("{:.{}f}x", ratio, ratio < 10 ? 1 : 0);
}

std::string unconfined_sentence(const std::string& reason) {
  return fmt::format("The model was not confined to a sandbox: {}.", reason);
}

std::string origin_of(const Measurement& measured) {
  std::vector<std::string> parts = {measured.recorded_in.empty()
                                        ? "Measured on this machine"
                                        : "Recorded in " + measured.recorded_in};
  if (!measured.runner.empty()) parts.push_back(measured.runner);
  if (measured.threads > 0) parts.push_back(count_of(measured.threads, "thread"));
  return join(parts, ", ");
}

void write_measurement(Page& page, const Measurement& measured) {
  std::vector<std::string> parts;
  if (measured.load_ms && measured.loads > 1) {
    parts.push_back(
        fmt::format("{} loads of {} in all", measured.loads, format_ms(*measured.load_ms)));
  } else if (measured.load_ms) {
    parts.push_back("load " + format_ms(*measured.load_ms));
  }
  if (measured.first_call_ms) parts.push_back("first call " + format_ms(*measured.first_call_ms));
  const bool is_only_call = measured.tally && measured.tally->calls == 1;
  if (!is_only_call || !measured.first_call_ms) {
    const std::string noun = measured.first_call_ms ? "later call" : "call";
    const bool is_counted = measured.tally && measured.calls > 0;
    parts.push_back(fmt::format("{} {}",
                                is_counted ? count_of(measured.calls, noun) + " of" : noun + "s",
                                format_ms(measured.call_ms.median)));
  }
  page.paragraph(fmt::format("{}: {}", origin_of(measured), join(parts, ", ")));
}

void write_roofline(Page& page, const Measurement& measured, const Roofline& roofline) {
  constexpr double kNormal = 3;  // healthy benchmark models are within this of their limit
  constexpr double kTrifleMs = 0.01;
  if (!measured.limits || roofline.least_ms < kTrifleMs) return;
  const Limits& limits = *measured.limits;
  const double distance = measured.call_ms.median / roofline.least_ms;
  page.paragraph(fmt::format(
      "{} machine multiplies at {} flops a second{} and reads memory at {} a second, so {} need at "
      "least {}. A call takes {} that, which is {}.",
      measured.recorded_in.empty() ? "This" : "That", format_count(limits.flops),
      limits.int8_ops > 0 ? fmt::format(" ({} in int8)", format_count(limits.int8_ops)) : "",
      format_bytes(limits.memory_bytes),
      roofline.is_memory_bound ? format_bytes(roofline.weight_bytes) + " of weights"
                               : format_count(roofline.flops) + " flops",
      format_ms(roofline.least_ms), format_times(distance),
      distance <= kNormal ? "normal" : "far from the limit"));
}

void write_variants(Page& page, const std::vector<Variant>& variants) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(variants.size());
  for (const auto& [setting, load_ms, first_call_ms, call_ms, ratio, peak_bytes] : variants) {
    rows.push_back({std::to_string(setting.threads), setting.is_mapped ? "map" : "read",
                    setting.caches_weights ? "on" : "off", format_ms(load_ms),
                    format_ms(first_call_ms), format_ms(call_ms.median),
                    fmt::format("{:.2f}", ratio), format_bytes(peak_bytes)});
  }
  page.table({"threads", "file", "weight cache", "load", "first call", "later calls", "ratio",
              "peak memory"},
             rows, "rllrrrrr");
}

}  // namespace modelwhy
