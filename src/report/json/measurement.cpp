#include "report/json/measurement.h"

#include <numeric>

namespace modelwhy {
namespace {

template <typename Number>
Json unless_zero(Number number) {
  return number == 0 ? Json() : Json(number);
}

Json limits_json(const PeakRates& limits) {
  return {{"flops_per_s", limits.flops},
          {"int8_ops_per_s", unless_zero(limits.int8_ops)},
          {"memory_bytes_per_s", limits.memory_bytes},
          {"cache_bytes_per_s", limits.cache_bytes}};
}

Json variant_json(const Variant& variant) {
  return {{"threads", variant.setting.threads},
          {"load", variant.setting.is_mapped ? "map" : "read"},
          {"weight_cache", variant.setting.caches_weights},
          {"load_ms", variant.load_ms},
          {"first_call_ms", variant.first_call_ms},
          {"call_ms", json_of(variant.call_ms)},
          {"ratio", variant.ratio},
          {"peak_bytes", std::llround(variant.peak_bytes)}};
}

Json tally_json(const Tally& tally) {
  return {{"calls", tally.calls},
          {"total_ms", tally.total_ms},
          {"idle_ms", or_null(tally.idle_ms)},
          {"load_ms", or_null(tally.load_ms)}};
}

}  // namespace

Json json_of(const Spread& spread) {
  return {{"median", spread.median}, {"low", spread.low}, {"high", spread.high}};
}

Json json_of(const Measurement& measured) {
  const std::vector<double>& overheads = measured.times.delegate_overhead_ms;
  Json variants = Json::array();
  for (const Variant& variant : measured.variants) variants.push_back(variant_json(variant));
  return {{"threads", unless_zero(measured.threads)},
          {"load_ms", or_null(measured.load_ms)},
          {"loads", measured.load_ms ? Json(measured.loads) : Json()},
          {"first_call_ms", or_null(measured.first_call_ms)},
          {"call_ms", json_of(measured.call_ms)},
          {"calls", unless_zero(measured.calls)},
          {"traced_call_ms", measured.traced_call_ms},
          {"delegate_overhead_ms", std::accumulate(overheads.begin(), overheads.end(), 0.0)},
          {"recorded_in", or_null(measured.recorded_in)},
          {"recorded", measured.tally ? tally_json(*measured.tally) : Json()},
          {"runner", or_null(measured.runner)},
          {"cores", unless_zero(measured.cores)},
          {"limits", measured.limits ? limits_json(*measured.limits) : Json()},
          {"variants", std::move(variants)}};
}

Json json_of(const Roofline& roofline) {
  return {{"least_ms", roofline.least_ms},
          {"bound", roofline.is_memory_bound ? "memory" : "arithmetic"},
          {"flops", std::llround(roofline.flops)},
          {"weight_bytes", std::llround(roofline.weight_bytes)}};
}

Json json_of(const Wall& wall) {
  Json methods = Json::array();
  for (const auto& [name, calls, call_ms, total_ms] : wall.methods)
    methods.push_back({{"name", or_null(name)}, {"calls", calls}, {"calls_ms", total_ms}});
  return {{"wall_ms", wall.wall_ms},   {"load_ms", wall.load_ms},
          {"calls", wall.calls},       {"calls_basis", name_of(wall.count)},
          {"calls_ms", wall.calls_ms}, {"outside_ms", wall.outside_ms},
          {"methods", methods},        {"sentence", wall.sentence}};
}

Json json_of(const Generation& generation) {
  Json steps = Json::array();
  for (const auto& [position, ms] : generation.steps)
    steps.push_back({{"position", position}, {"token_ms", ms}});
  return {{"prompt_tokens", generation.prompt_tokens},
          {"prompt_calls", generation.prompt_calls},
          {"first_token_ms", generation.prompt.ms},
          {"prompt_tokens_per_s", generation.prompt_rate()},
          {"tokens_per_s", generation.token_rate()},
          {"most_tokens_per_s",
           generation.least_ms > 0 ? Json(1e3 / generation.least_ms.value_or(1)) : Json()},
          {"positions", std::move(steps)}};
}

Json generation_json(const std::vector<Generation>& sides, size_t side) {
  return side < sides.size() ? json_of(sides[side]) : Json();
}

}  // namespace modelwhy
