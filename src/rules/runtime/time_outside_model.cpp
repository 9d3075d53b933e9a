#include <fmt/format.h>

#include "base/text.h"
#include "rules/runtime/rule.h"

namespace modelwhy::runtime_rules {
namespace {

std::optional<Finding> from_wall(const Wall& wall, const Measurement& measured) {
  const double share = wall.outside_ms / wall.wall_ms;
  if (wall.count == Wall::Count::Inferred || share < kHighShare) return {};
  Finding finding{
      .severity = share < 0.5 ? Severity::Medium : Severity::High,
      .subject = fmt::format("the {} of your time that is outside the model", format_share(share)),
      .message = fmt::format("{} of your {} are in neither the load nor the {}.",
                             format_ms(wall.outside_ms), format_ms(wall.wall_ms),
                             count_of(wall.calls, "call"))};
  if (measured.threads > 0) {
    finding.certainty = Certainty::Suspected;
    finding.evidence =
        "The calls were timed apart from your run. A slower device would explain it too.";
  }
  if (wall.count == Wall::Count::Recorded)
    finding.message += fmt::format(
        " If your figure covers more calls than were recorded, {} would fill it; say so with "
        "--calls.",
        wall.calls_to_fill);
  return finding;
}

// An app that waits for a camera is idle too, so this is only a note.
std::optional<Finding> from_gaps(const Tally& tally) {
  if (tally.idle_ms.value_or(0) <= tally.total_ms) return {};
  return Finding{.severity = Severity::Note,
                 .message = fmt::format("The {} take {}, and the gaps between them {}.",
                                        count_of(tally.calls, "recorded call"),
                                        format_ms(tally.total_ms), format_ms(*tally.idle_ms))};
}

std::optional<Finding> find_time_outside_model(const Context& context, OpTimes& /*times*/) {
  const Measurement* measured = context.measured;
  if (measured == nullptr) return {};
  if (context.wall != nullptr) return from_wall(*context.wall, *measured);
  return measured->tally ? from_gaps(*measured->tally) : std::nullopt;
}

}  // namespace

const Rule kTimeOutsideModel = {
    {"time-outside-model", "ExecuTorch", "Much of the user's time is not in the model at all.",
     "A stopwatch also sees tokenizing, image conversion, sampling, copies across a language "
     "boundary and reading the file. The finding needs `--wall`, with the number of calls from "
     "`--calls` or a recording, and a quarter of that time left over. Without `--wall` it is a "
     "note, when the gaps between recorded calls outlast the calls.",
     "Time the code around the calls, or sample the whole process and give the stacks to "
     "`explain`. "
     "Check that the model is loaded once, not for each call.",
     ""},
    find_time_outside_model};

}  // namespace modelwhy::runtime_rules
