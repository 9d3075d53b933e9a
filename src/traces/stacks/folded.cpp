// One stack a line, outermost frame first, and then its count. Frames may hold spaces.
//
//   python3;main;at::native::mm;mkl_blas_sgemm 369

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "traces/stacks/formats.h"

namespace modelwhy::stacks {
namespace {

struct Line {
  std::string_view frames;
  double count = 0;
};

std::optional<Line> parse(std::string_view line) {
  const size_t space = line.find_last_of(" \t");
  if (space == std::string_view::npos) return std::nullopt;
  const std::string_view frames = trimmed(line.substr(0, space));
  const std::optional<double> count = amount_in(line.substr(space + 1));
  if (!count || frames.ends_with(';')) return std::nullopt;
  return Line{frames, *count};
}

bool is_remark(std::string_view line) { return line.empty() || line.starts_with('#'); }

}  // namespace

bool is_folded(std::string_view head) {
  size_t good = 0;
  size_t bad = 0;
  bool has_calls = false;
  while (!head.empty()) {
    const std::string_view line = trimmed(take_line(head));
    if (is_remark(line)) continue;
    const std::optional<Line> parsed = parse(line);
    ++(parsed ? good : bad);
    has_calls = has_calls || (parsed && parsed->frames.find(';') != std::string_view::npos);
  }
  return has_calls && good >= bad;
}

Stacks read_folded(std::string_view text) {
  StacksBuilder builder;
  Skipped skipped;
  bool has_two_counts = true;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(take_line(text));
    // py-spy writes a bare count for the samples that had no frame.
    const std::optional<double> bare_count = amount_in(line);
    const std::optional<Line> parsed = bare_count ? Line{"[unknown]", *bare_count} : parse(line);
    if (is_remark(line)) continue;
    if (!parsed) {
      skipped.add(number, line);
      continue;
    }
    has_two_counts = has_two_counts && parse(parsed->frames);
    std::vector<FrameId> frames;
    for (const std::string& name : split(parsed->frames, ';'))
      frames.push_back(builder.id_of(frame_spelled(name)));
    builder.add(frames, parsed->count);
  }
  if (has_two_counts)
    fail("has two counts a line, as difffolded.pl writes; give its two inputs to compare");
  Stacks stacks = builder.finish();
  stacks.format = "folded stacks";
  skipped.report(stacks, "line", "without a count at the end");
  return stacks;
}

}  // namespace modelwhy::stacks
