// The SVG of flamegraph.pl, and of inferno (which py-spy uses). Each frame is a group:
//
//   <g><title>sgemv (1,000 samples, 65.66%)</title><rect x="25.5" y="33" width="774.8" .../>...</g>
//
// Counts include callees. Nothing but position says who called whom: the root, "all", is the
// bottom row, or the top row of an inverted graph, and a frame lies within its caller's width.
// flamegraph.pl rounds to 0.1 pixel; inferno gives percentages, and exact places in fg:x and fg:w.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <pugixml.hpp>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "traces/stacks/formats.h"

namespace modelwhy::stacks {
namespace {

constexpr auto kNotFound = std::string_view::npos;

struct Box {
  std::string name;
  double count = 0;
  double left = 0;
  double right = 0;
  double own = 0;  // the count that no callee has claimed
  const Box* caller = nullptr;
  FrameId id = 0;
};

using Row = std::vector<Box>;

struct Drawing {
  std::map<double, Row> rows;  // by y
  std::string unit;
  bool is_differential = false;
  size_t own_roots = 0;  // as modelwhy writes them

  void add(const pugi::xml_node& group) {
    const pugi::xml_node rect = group.child("rect");
    std::string_view text = group.child_value("title");
    const std::string_view title = trimmed(take_line(text));
    const size_t open = title.rfind('(');
    if (!rect.attribute("width") || open == kNotFound || !title.ends_with("%)")) return;
    const size_t space = title.find(' ', open);
    const size_t comma = title.find(", ", space);
    if (comma == kNotFound) return;
    std::string digits(title.substr(open + 1, space - open - 1));
    std::erase(digits, ',');
    const std::optional<double> count = amount_in(digits);
    const bool is_exact = !rect.attribute("fg:w").empty();
    const double left = rect.attribute(is_exact ? "fg:x" : "x").as_double();
    const double right = left + rect.attribute(is_exact ? "fg:w" : "width").as_double();
    const double y = rect.attribute("y").as_double();
    if (!count || !std::isfinite(right + y)) return;
    unit = title.substr(space + 1, comma - space - 1);
    is_differential = is_differential || title.find(';', comma) != kNotFound;
    if (title.starts_with("all (") && title.ends_with(" 100.00%)")) ++own_roots;
    rows[y].push_back({std::string(trimmed(title.substr(0, open))), *count, left, right, *count});
  }
};

double samples_in(const Row& row) {
  double count = 0;
  for (const Box& box : row) count += box.count;
  return count;
}

bool is_root(const Row& row) { return row.size() == 1 && row[0].name == "all"; }

// A box of a few bytes stands for a whole stack, and takes as many steps to link as it is deep.
void require_few_frames(const std::vector<Row>& rows) {
  constexpr uint64_t kMostFrames = 20'000'000;  // 100,000 boxes, 200 deep
  require_shallow_stack(rows.size() - 1);
  uint64_t frames = 0;
  for (size_t depth = 0; depth < rows.size(); ++depth) frames += depth * rows[depth].size();
  require_within_limit(frames, kMostFrames, "frames in its stacks");
}

std::vector<Row> rows_from_the_root(const Drawing& drawing) {
  std::vector<Row> rows;
  for (const auto& entry : drawing.rows)
    std::ranges::sort(rows.emplace_back(entry.second), {}, &Box::left);
  const auto rank = [](const Row& row) { return std::pair(is_root(row), samples_in(row)); };
  if (rank(rows.back()) >= rank(rows.front())) std::ranges::reverse(rows);
  return rows;
}

// Rounding can move a narrow box over to its caller's neighbour, so counts must fit as well.
Box* caller_in(Row& row, const Box& box) {
  constexpr double kRounding = 0.11;
  constexpr std::ptrdiff_t kNeighbours = 3;
  const auto next = std::ranges::upper_bound(row, box.left, {}, &Box::left) - row.begin();
  Box* best = nullptr;
  std::pair<bool, double> best_fit;
  for (auto i = std::max<std::ptrdiff_t>(next - kNeighbours, 0);
       i < std::min(next + kNeighbours, std::ssize(row)); ++i) {
    Box& other = row[i];
    if (box.left < other.left - kRounding || box.right > other.right + kRounding) continue;
    const std::pair fit(other.own >= box.count,
                        std::min(box.right, other.right) - std::max(box.left, other.left));
    if (best == nullptr || fit > best_fit) std::tie(best, best_fit) = std::pair(&other, fit);
  }
  return best;
}

void link_callers(std::vector<Row>& rows) {
  for (size_t depth = 1; depth < rows.size(); ++depth) {
    for (Box& box : rows[depth]) {
      // Only in a file that is cut off is the caller not in the next row.
      for (size_t below = depth; below-- > 0 && box.caller == nullptr;) {
        Box* caller = caller_in(rows[below], box);
        if (caller != nullptr) caller->own -= box.count;
        box.caller = caller;
      }
    }
  }
}

Stacks stacks_of(std::vector<Row>& rows) {
  constexpr double kRoundingError = 1e-9;
  const Box* root = is_root(rows[0]) ? rows[0].data() : nullptr;
  StacksBuilder builder;
  for (Row& row : rows) {
    for (Box& box : row) {
      if (&box != root) box.id = builder.id_of(frame_spelled(box.name));
      if (box.own <= box.count * kRoundingError) continue;
      std::vector<FrameId> frames;
      for (const Box* at = &box; at != nullptr && at != root; at = at->caller)
        frames.push_back(at->id);
      if (&box == root) frames = {builder.id_of({std::string(kNotDrawn)})};
      std::ranges::reverse(frames);
      builder.add(frames, box.own);
    }
  }
  return builder.finish();
}

std::optional<double> ms_in(const std::string& unit) {
  static const std::map<std::string, double> kUnits = {
      {"ns", 1e-6}, {"nanoseconds", 1e-6}, {"us", 1e-3}, {"microseconds", 1e-3},
      {"ms", 1},    {"milliseconds", 1},   {"s", 1e3},   {"seconds", 1e3}};
  return kUnits.contains(unit) ? std::optional(kUnits.at(unit)) : std::nullopt;
}

}  // namespace

bool is_svg(std::string_view head) {
  head = trimmed(head);
  return head.starts_with("<svg") ||
         ((head.starts_with("<?xml") || head.starts_with("<!DOCTYPE svg")) &&
          head.find("<svg") != kNotFound);
}

Stacks read_flame_graph(std::string_view text) {
  pugi::xml_document document;  // keeps what comes before a mistake
  const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size());
  struct Walker : pugi::xml_tree_walker {
    bool for_each(pugi::xml_node& node) override {
      if (node.type() == pugi::node_element) drawing.add(node);
      return true;
    }
    Drawing drawing;
  } walker;
  document.traverse(walker);
  const Drawing& drawing = walker.drawing;
  if (drawing.rows.empty()) {
    if (!parsed) fail("is an SVG that is cut off or damaged before its first frame");
    fail("is an SVG with no frames as flamegraph.pl and inferno draw them");
  }
  if (drawing.own_roots > 1) fail("holds two flame graphs; give the files that it was drawn from");

  std::vector<Row> rows = rows_from_the_root(drawing);
  require_few_frames(rows);
  link_callers(rows);
  Stacks stacks = stacks_of(rows);
  stacks.format = "flame graph";
  stacks.unit = drawing.unit;
  stacks.ms_per_unit = ms_in(drawing.unit);
  if (!parsed) {
    stacks.warnings.push_back(
        fmt::format("is cut off or damaged at byte {}; skipped the frames from there on, whose "
                    "samples count as their callers' or not at all",
                    parsed.offset));
  }
  if (drawing.is_differential)
    stacks.warnings.emplace_back(
        "is a differential graph; read its widths and skipped its colours");
  return stacks;
}

}  // namespace modelwhy::stacks
