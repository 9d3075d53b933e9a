#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "fit/fitter.h"
#include "rules/executorch/rule.h"
#include "size/memory.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr int64_t kLeastSpareBytes = 32'000'000;
constexpr int64_t kMediumSpareBytes = 200'000'000;  // a tenth of what a small phone gives an app
constexpr int64_t kLeastRatio = 2;                  // of the peak to the least
constexpr int64_t kLeastShareNamed = 10;            // one part in so many

std::string bytes_text(int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string largest_parts(const size::Memory& memory) {
  std::vector<std::string> parts;
  for (const size::MemoryPart& part : memory.parts) {
    if (parts.empty() || part.bytes >= memory.total_bytes() / kLeastShareNamed)
      parts.push_back(fmt::format("{} {}", part.name, bytes_text(part.bytes)));
  }
  return join(parts, ", ");
}

// Two digits, rounded up, with room for what a prediction misses.
int64_t round_megabytes(int64_t bytes) {
  const int64_t megabytes = (bytes + bytes / 10) / 1'000'000 + 1;
  int64_t unit = 1;
  while (megabytes / unit >= 100) unit *= 10;
  return (megabytes + unit - 1) / unit * unit;
}

std::optional<Finding> find_high_peak(const Context& context) {
  const Graph& graph = context.graph;
  if (!graph.rewrite_obstacle.empty() || !context.other_backend().empty() ||
      std::ranges::count(graph.ops, Kind::Delegate, &Op::kind) > 0)
    return {};
  const size::Memory memory = size::memory_of_method(context.model, graph, nullptr);
  const int64_t peak = memory.total_bytes();
  const int64_t weights = peak - memory.working_bytes();
  if (memory.working_bytes() < kLeastSpareBytes || peak < kLeastRatio * weights) return {};
  fit::Fitter fitter(context.fixed, default_target());
  const int64_t least = weights + fitter.within(0).peak_bytes;
  if (peak - least < kLeastSpareBytes || peak < kLeastRatio * least) return {};
  const int64_t costless = weights + fitter.costless().peak_bytes;
  const std::string flag =
      fmt::format("--max-memory {}MB", round_megabytes(least + size::caller_bytes(context.model)));
  const bool needs_flag = costless - least >= kLeastSpareBytes;
  const bool has_cheap_part = peak - costless >= kLeastSpareBytes;
  return Finding{
      .severity = peak - least >= kMediumSpareBytes ? Severity::Medium : Severity::Low,
      .subject = "a peak of memory far above what the model needs",
      .message = fmt::format("A call is predicted to peak at {}: {}. About {} would do{}.",
                             bytes_text(peak), largest_parts(memory), bytes_text(least),
                             has_cheap_part && needs_flag
                                 ? fmt::format(", and {} at no cost in time", bytes_text(costless))
                                 : ""),
      .fixable = has_cheap_part,
      .fix_flags = needs_flag ? flag : ""};
}

}  // namespace

const FileRule kHighPeak = {
    {"high-peak", "ExecuTorch", "A call takes far more memory than the model needs.",
     "Each layer makes its whole result before the next one starts, and each convolution keeps a "
     "pointer for every tap of every pixel. So a small model can take a gigabyte for a large "
     "image, "
     "and a phone ends the app.",
     "Run the model on tiles of the image, or on a smaller one.",
     "Plans memory anew, and computes runs of layers a band of rows at a time where that costs no "
     "time.",
     "`--max-memory SIZE` trades time for memory, as far as the size asks."},
    find_high_peak};

}  // namespace modelwhy::executorch_rules
