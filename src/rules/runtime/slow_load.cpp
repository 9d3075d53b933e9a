#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "ir/ops/nodes.h"
#include "rules/runtime/rule.h"

namespace modelwhy::runtime_rules {
namespace {

// From half a second a user sees the wait, and from three an app feels stuck.
constexpr double kNoticedMs = 500;
constexpr double kStuckMs = 3000;
constexpr double kLeastCalls = 10;

constexpr const char* kWarmUp =
    "Load the method and call it once in the background, and keep it loaded.";
constexpr const char* kKeepPacked =
    " To keep XNNPACK's packed weights between launches, give these options to the load itself. "
    "The path does nothing without the cache, or when it is set for the whole process.";
constexpr const char* kKeepPackedCode =
    "options = {\"weight_cache_enabled\": True, \"packed_cache_path\": cache_path}\n"
    "program = Runtime.get().load_program(path, backend_options={\"XnnpackBackend\": options})\n"
    "method = program.load_method(\"forward\")\n"
    "# In C++, pass Module::load a LoadBackendOptionsMap with the same options.";

double packed_bytes(const Graph& method) {
  std::set<std::pair<const Payload*, int32_t>> nodes;  // one delegate may be called many times
  double bytes = 0;
  for (const Op& op : method.ops) {
    if (!op.is_xnnpack() || !nodes.emplace(op.payload.get(), op.node).second) continue;
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (executorch::is_packed_at_load(method, op, slot))
        bytes += static_cast<double>(method[op.inputs[slot]].bytes());
    }
  }
  return bytes;
}

std::optional<Finding> find_slow_load(const Context& context, OpTimes& /*times*/) {
  if (context.measured == nullptr) return {};
  const Measurement& measured = *context.measured;
  const double call_ms = measured.call_ms.median;
  const double load_ms = measured.load_ms.value_or(0);
  const double warm_up_ms = std::max(measured.first_call_ms.value_or(0) - call_ms, 0.0);
  const double wait_ms = load_ms + warm_up_ms;
  if (wait_ms < kNoticedMs || wait_ms < kLeastCalls * call_ms) return {};
  Finding finding{
      .severity = wait_ms < kStuckMs ? Severity::Low : Severity::Medium,
      .subject = fmt::format("a wait of {} for the first result", format_ms(wait_ms)),
      .message = fmt::format("The load takes {}, and the first call {} more than later ones.",
                             format_ms(load_ms), format_ms(warm_up_ms)),
      .advice = kWarmUp};
  if (const double bytes = packed_bytes(context.method); bytes > 0 && load_ms > warm_up_ms) {
    finding.message +=
        fmt::format(" At each load XNNPACK repacks {} of weights.", format_bytes(bytes));
    finding.advice += kKeepPacked;
    finding.code = kKeepPackedCode;
  }
  if (warm_up_ms > load_ms)
    finding.message += " A first call touches all memory, and reads in the pages of a mapped file.";
  return finding;
}

}  // namespace

const Rule kSlowLoad = {
    {"slow-load", "ExecuTorch", "The load and the first call take as long as many later calls.",
     "A method is loaded on its first use. XNNPACK then repacks every weight, other delegates "
     "compile, and the first call plans workspaces and touches their memory. The finding needs a "
     "wait of half a second, and of ten calls.",
     "Load the method and call it once in the background, and keep it loaded. To keep XNNPACK's "
     "packed weights between launches, give the load both `weight_cache_enabled` and "
     "`packed_cache_path` as backend options. Compare the ways to load "
     "with `modelwhy profile MODEL --load read,map --weight-cache off,on`.",
     ""},
    find_slow_load};

}  // namespace modelwhy::runtime_rules
