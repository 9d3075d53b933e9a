#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/describe/compare_words.h"
#include "report/describe/describe.h"
#include "report/describe/subject.h"

namespace modelwhy {
namespace {

std::string time_of_share(const StackProfile& profile, double share) {
  const std::optional<double> ms = profile.ms_of_share(share);
  return ms ? format_ms(*ms) : "";
}

void add_sampled_side(Description& description, const StackProfile& profile,
                      const std::string& label = "") {
  const Stacks& stacks = profile.stacks;
  const std::string time = time_of_share(profile, 1);
  description.sources.say(fmt::format("{}{}{}: {}, {:.0f} {}{}", label, label.empty() ? "" : ": ",
                                      stacks.path, stacks.format, stacks.total, stacks.unit,
                                      time.empty() ? "" : ", " + time + " of processor time"));
  // A terminal has them on standard error.
  for (const std::string& warning : stacks.warnings)
    description.sources.add(Paragraph{"Warning: " + warning, Tone::Warning}, kInFiles);
  description.sides.push_back({.profile = &profile, .label = label});
}

Table table_of_classes(const StackProfile& profile, const std::string& by) {
  const bool is_by_class = by == "type";
  Table table{.title = is_by_class ? "Samples by class" : "Samples by library",
              .header = {is_by_class ? "class" : "library", "share", "time"},
              .alignment = "lrr",
              .basis = word_for(Basis::Measured),
              .key = is_by_class ? "device" : "module"};
  for (const auto& [name, share] : group_frames(profile.breakdown, by)) {
    table.rows.push_back({name, format_share(share), time_of_share(profile, share)});
    table.bars.push_back({share});
  }
  return table;
}

Table table_of_functions(const StackProfile& profile, size_t most) {
  const auto& frames = profile.breakdown.frames;
  Table table{.header = {"share", "time", "class", "running function"}, .alignment = "rrll"};
  double rest = 0;
  for (const Breakdown::HotFrame& frame : frames) {
    if (table.rows.size() == most) {
      rest += frame.share;
    } else {
      table.rows.push_back({format_share(frame.share), time_of_share(profile, frame.share),
                            std::string(name_of(frame.activity)), label_of(frame)});
    }
  }
  if (frames.size() > most) {
    table.rows.push_back({format_share(rest), time_of_share(profile, rest), "",
                          fmt::format("({} more)", frames.size() - most)});
  }
  return table;
}

Description describe_samples(const StackProfile& profile) {
  Description description{.title = file_name_of(profile.stacks.path)};
  add_sampled_side(description, profile);
  description.verdict.text = profile.summary;
  return description;
}

Lines shares_on_both_sides(const StackComparison& comparison, const StackChange& row) {
  const auto cell = [&](const StackProfile& profile, double share) -> std::string {
    if (share == 0) return "-";
    if (!comparison.ratio) return format_share(share);
    return fmt::format("{} {:>5}", time_of_share(profile, share), format_share(share));
  };
  return {cell(comparison.before, row.before), cell(comparison.after, row.after)};
}

Table table_of_changed_functions(const StackComparison& comparison, const std::string& heading,
                                 bool (*belongs)(const StackChange&)) {
  constexpr size_t kMost = 6;
  constexpr double kLeastShare = 0.005;
  Table table{.header = {"A", "B", "class", heading}, .alignment = "rrll"};
  const auto add = [&](const StackChange& row, std::string_view activity, const std::string& name) {
    Lines& cells = table.rows.emplace_back(shares_on_both_sides(comparison, row));
    cells.insert(cells.end(), {std::string(activity), name});
  };
  StackChange rest;
  size_t rest_count = 0;
  for (const StackChange& row : comparison.frames) {
    if (!belongs(row)) continue;
    if (table.rows.size() < kMost && std::max(row.before, row.after) >= kLeastShare) {
      add(row, name_of(row.activity), row.name);
    } else {
      rest.before += row.before;
      rest.after += row.after;
      ++rest_count;
    }
  }
  if (rest_count > 0) add(rest, "", fmt::format("({} smaller)", rest_count));
  return table;
}

constexpr size_t kHottestFunctions = 10;

}  // namespace

Description describe(const StackProfile& profile) {
  Description description = describe_samples(profile);
  description.body.add(table_of_classes(profile, "type"));
  description.body.add(table_of_functions(profile, kHottestFunctions), kOffPage);
  for (const std::string& note : profile.notes) description.closing.say_apart(note);
  return description;
}

Description describe(const StackProfile& profile, const std::string& by) {
  Description description = describe_samples(profile);
  Blocks& body = description.body;
  body.add(table_of_classes(profile, by.empty() ? "type" : by),
           by.empty() ? kInFiles : kEverywhere);
  if (!by.empty()) return description;
  body.add(table_of_functions(profile, SIZE_MAX), kInText);
  body.add(table_of_functions(profile, kHottestFunctions), kInMarkdown);
  return description;
}

Description describe(const StackComparison& comparison) {
  const FileNames names =
      names_of_files(comparison.before.stacks.path, comparison.after.stacks.path);
  Description description{.title = names[0] + " against " + names[1],
                          .has_one_scale = comparison.ratio.has_value()};
  add_sampled_side(description, comparison.before, "A");
  add_sampled_side(description, comparison.after, "B");
  description.verdict.text =
      fmt::format("From {} (A) to {} (B): {}", names[0], names[1], comparison.summary);
  Table classes{.title = "Samples by class",
                .header = {"class", "A", "B"},
                .alignment = "lrr",
                .basis = word_for(Basis::Measured),
                .key = "device"};
  for (const StackChange& row : comparison.classes) {
    Lines& cells = classes.rows.emplace_back(shares_on_both_sides(comparison, row));
    cells.insert(cells.begin(), row.name);
    classes.bars.push_back({row.before, row.after * comparison.ratio.value_or(1)});
  }
  Blocks& body = description.body;
  body.add(std::move(classes));
  body.add(table_of_changed_functions(comparison, "new in B",
                                      [](const StackChange& row) { return row.before == 0; }));
  body.add(table_of_changed_functions(comparison, "vanished in B",
                                      [](const StackChange& row) { return row.after == 0; }));
  body.add(table_of_changed_functions(comparison, "in both", [](const StackChange& row) {
    return row.before > 0 && row.after > 0;
  }));
  for (const std::string& note : comparison.notes) description.closing.say_apart(note);
  return description;
}

}  // namespace modelwhy
