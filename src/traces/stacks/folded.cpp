// One stack a line, outermost frame first, and then its count. Frames may hold spaces.
//
//   python3;main;at::native::mm;mkl_blas_sgemm 369

#include <algorithm>
#include <set>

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

// "Profile of run 3" reads like three samples of one frame. It is taken for a title if it comes
// before any call, is several plain words, and is at the root of no other stack.
std::set<std::string_view> titles_in(std::string_view text) {
  const auto is_prose = [](std::string_view words) {
    return words.find_first_of(" :") != std::string_view::npos &&
           words.find_first_of("(<[`_") == std::string_view::npos &&
           words.find("::") == std::string_view::npos;
  };
  std::set<std::string_view> titles;
  for (bool has_calls = false; !text.empty() && (!has_calls || !titles.empty());) {
    const std::optional<Line> line = parse(trimmed(take_line(text)));
    if (!line) continue;
    if (const size_t end = line->frames.find(';'); end != std::string_view::npos) {
      has_calls = true;
      titles.erase(line->frames.substr(0, end));
    } else if (!has_calls && is_prose(line->frames)) {
      titles.insert(line->frames);
    }
  }
  return titles;
}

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
  const std::set<std::string_view> titles = titles_in(text);
  Skipped skipped;
  Skipped skipped_titles;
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
    if (titles.contains(parsed->frames)) {
      skipped_titles.add(number, line);
      continue;
    }
    has_two_counts = has_two_counts && parse(parsed->frames);
    require_shallow_stack(std::ranges::count(parsed->frames, ';') + 1);
    std::vector<FrameId> frames;
    for (const std::string& name : split(parsed->frames, ';'))
      frames.push_back(builder.id_of(frame_spelled(name)));
    builder.add(frames, parsed->count);
  }
  if (has_two_counts)
    fail("has two counts a line, as difffolded.pl writes; give its two inputs to compare");
  Stacks stacks = builder.finish();
  stacks.format = "folded stacks";
  skipped_titles.report(stacks, "line", "that may be a title");
  skipped.report(stacks, "line", "without a count at the end");
  return stacks;
}

}  // namespace modelwhy::stacks
