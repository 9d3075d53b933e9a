#include <fmt/format.h>

#include "base/text.h"
#include "rules/runtime/rule.h"

namespace modelwhy::runtime_rules {
namespace {

std::optional<Finding> find_busy_device(const Context& context, OpTimes& times) {
  if (context.measured == nullptr || !is_stalled(times.stall_ms, times.total_ms())) return {};
  const OpTimes& measured = context.measured->times;
  const double call_ms = measured.total_ms();
  const bool ran_here = context.measured->is_of_this_machine();
  return Finding{
      .severity = Severity::Note,
      .subject = "stalls on a busy device",
      .message = fmt::format(
          "{} was busy. A typical call takes {}, but its ops typically take {}, and only {} passes "
          "between them: each call stalls inside different ops. Other findings give shares of a "
          "call without stalls. Time it again when nothing else runs, or with fewer threads.",
          ran_here ? "This machine" : "The device", format_ms(call_ms),
          format_ms(call_ms - measured.rest_ms), format_ms(measured.rest_ms - measured.stall_ms)),
      .time_ms = times.stall_ms,
      .certainty = Certainty::Likely};
}

}  // namespace

const Rule kBusyDevice = {
    {"busy-device", "ExecuTorch", "Something else had the processor while the model was timed.",
     "A thread that loses its core stalls whichever op is running. Each op is seldom hit, so its "
     "median stays true, but every call is hit, so the medians fall short of the median call. The "
     "finding needs a gap of a tenth of a call and half a millisecond, beyond the time between "
     "ops. Ops that are so long that most of their runs stall hide it.",
     "Time the model again on an idle device. If the app's own threads compete with it, give "
     "ExecuTorch fewer threads.",
     ""},
    find_busy_device};

}  // namespace modelwhy::runtime_rules
