#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/stacks.h"

namespace modelwhy {
namespace {

using Style = Page::Style;
using Rows = std::vector<std::vector<std::string>>;

void write_source(Page& page, const Stacks& stacks, const std::string& label = "") {
  const std::optional<double> ms = stacks.ms_of(stacks.total);
  page.paragraph(fmt::format("{}{}: {}, {:.0f} {}{}", label, stacks.path, stacks.format,
                             stacks.total, stacks.unit,
                             ms ? ", " + format_ms(*ms) + " of processor time" : ""));
}

std::string time_of(const StackProfile& profile, double share) {
  const std::optional<double> ms = profile.ms_of_share(share);
  return ms ? format_ms(*ms) : "";
}

void write_notes(Page& page, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) {
    page.blank();
    page.paragraph(note);
  }
}

void write_groups(Page& page, const StackProfile& profile, const std::string& by) {
  Rows rows;
  for (const auto& [name, share] : group_frames(profile.breakdown, by))
    rows.push_back({name, format_share(share), time_of(profile, share)});
  page.blank();
  page.table({by == "type" ? "class" : "library", "share", "time"}, rows, "lrr");
}

void write_frames(Page& page, const StackProfile& profile, size_t most) {
  const auto& frames = profile.breakdown.frames;
  Rows rows;
  double rest = 0;
  for (const Breakdown::HotFrame& frame : frames) {
    if (rows.size() == most) {
      rest += frame.share;
    } else {
      rows.push_back({format_share(frame.share), time_of(profile, frame.share),
                      std::string(name_of(frame.activity)), label_of(frame)});
    }
  }
  if (frames.size() > most) {
    rows.push_back({format_share(rest), time_of(profile, rest), "",
                    fmt::format("({} more)", frames.size() - most)});
  }
  page.blank();
  page.table({"share", "time", "class", "running function"}, rows, "rrll");
}

std::vector<std::string> cells_of(const StackComparison& comparison, const StackChange& row) {
  const auto cell = [&](const StackProfile& profile, double share) -> std::string {
    if (share == 0) return "-";
    if (!comparison.ratio) return format_share(share);
    return fmt::format("{} {:>5}", time_of(profile, share), format_share(share));
  };
  return {cell(comparison.before, row.before), cell(comparison.after, row.after)};
}

template <typename Test>
void write_changed_frames(Page& page, const StackComparison& comparison, const std::string& heading,
                          Test belongs) {
  constexpr size_t kMost = 6;
  constexpr double kLeastShare = 0.005;
  Rows rows;
  StackChange rest;
  size_t rest_count = 0;
  for (const StackChange& row : comparison.frames) {
    if (!belongs(row)) continue;
    if (rows.size() < kMost && std::max(row.before, row.after) >= kLeastShare) {
      rows.push_back(cells_of(comparison, row));
      rows.back().insert(rows.back().end(), {std::string(name_of(row.activity)), row.name});
    } else {
      rest.before += row.before;
      rest.after += row.after;
      ++rest_count;
    }
  }
  if (rest_count > 0) {
    rows.push_back(cells_of(comparison, rest));
    rows.back().insert(rows.back().end(), {"", fmt::format("({} smaller)", rest_count)});
  }
  if (rows.empty()) return;
  page.blank();
  page.table({"A", "B", "class", heading}, rows, "rrll");
}

}  // namespace

void write_stack_profile(Page& page, const StackProfile& profile) {
  constexpr size_t kHottest = 10;
  write_source(page, profile.stacks);
  page.blank();
  page.paragraph(profile.summary, Style::Strong);
  write_groups(page, profile, "type");
  write_frames(page, profile, kHottest);
  write_notes(page, profile.notes);
}

void write_stack_frames(Page& page, const StackProfile& profile, const std::string& by) {
  write_source(page, profile.stacks);
  if (by.empty()) {
    write_frames(page, profile, profile.breakdown.frames.size());
  } else {
    write_groups(page, profile, by);
  }
}

void write_stack_comparison(Page& page, const StackComparison& comparison) {
  write_source(page, comparison.before.stacks, "A  ");
  write_source(page, comparison.after.stacks, "B  ");
  page.blank();
  page.paragraph(comparison.summary, Style::Strong);
  Rows rows;
  for (const StackChange& row : comparison.classes) {
    rows.push_back(cells_of(comparison, row));
    rows.back().insert(rows.back().begin(), row.name);
  }
  page.blank();
  page.table({"class", "A", "B"}, rows, "lrr");
  write_changed_frames(page, comparison, "new in B", [](auto& row) { return row.before == 0; });
  write_changed_frames(page, comparison, "vanished in B", [](auto& row) { return row.after == 0; });
  write_changed_frames(page, comparison, "in both",
                       [](auto& row) { return row.before > 0 && row.after > 0; });
  write_notes(page, comparison.notes);
}

}  // namespace modelwhy
