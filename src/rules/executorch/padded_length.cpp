#include "base/text.h"
#include "passes/simplify/padding.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

// In a smaller model, finding the length costs much of what it saves.
constexpr double kLeastPaddedMs = 0.5;

std::optional<Finding> find_padded_length(const Context& context) {
  if (context.times.total_ms() < kLeastPaddedMs || !context.graph.rewrite_obstacle.empty())
    return {};
  const Dataflow flow(context.fixed);
  std::optional<passes::Padding> padding = passes::find_padding(context.fixed, flow, true);
  if (!padding) return {};
  const bool is_output = !padding->hidden.outputs.empty();
  const int64_t quarter = padding->length / 4;
  return Finding{
      .severity = Severity::Note,
      .subject = "work on padding",
      .message = fmt::format(
          "{} of the arithmetic is done for all {} positions, however many the mask hides. With {} "
          "real "
          "ones, `modelwhy fix --allow kernels{}` would leave {} of it{}.",
          format_share(padding->share), padding->length, quarter, is_output ? ",padding" : "",
          format_share(1 - padding->share * (1 - static_cast<double>(quarter) /
                                                     static_cast<double>(padding->length))),
          is_output ? ", and give zeros at the output's padded positions" : "")};
}

}  // namespace

const FileRule kPaddedLength = {
    {"padded-length", "ExecuTorch", "A short input costs as much as one of the exported length.",
     "The method has a fixed length, and a mask that hides the padding from attention. Every layer "
     "still "
     "computes the padded positions.",
     "Export with a dynamic length, and pass inputs without their padding.", "",
     "`--allow kernels` runs each call at its real length; with `--allow padding` too where padded "
     "positions are output."},
    find_padded_length};

}  // namespace modelwhy::executorch_rules
