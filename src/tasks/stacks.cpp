#include "tasks/stacks.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/text.h"
#include "rules/runtime/diagnose.h"
#include "traces/stacks/reader.h"

namespace modelwhy {
namespace {

constexpr double kWorthAWord = 0.05;

Stacks read_named(const std::string& path) {
  Stacks stacks = read_stacks(path);
  for (std::string& warning : stacks.warnings) warning = path + ": " + warning;
  return stacks;
}

Stacks sum_of(const std::vector<Stacks>& parts) {
  const Stacks& first = parts[0];
  const bool has_times =
      std::ranges::all_of(parts, [](const Stacks& part) { return part.ms_per_unit.has_value(); });
  StacksBuilder builder;
  std::vector<std::string> paths;
  std::vector<std::string> warnings;
  for (const Stacks& part : parts) {
    if (!has_times && part.unit != first.unit)
      fail("{}: counts {}, which cannot be added to the {} of {}", part.path, part.unit, first.unit,
           first.path);
    const double scale = has_times ? *part.ms_per_unit / *first.ms_per_unit : 1;
    for (Stack stack : part.stacks) {
      for (FrameId& id : stack.frames) id = builder.id_of(part.frames[id]);
      builder.add(stack.frames, stack.weight * scale);
    }
    paths.push_back(part.path);
    warnings.insert(warnings.end(), part.warnings.begin(), part.warnings.end());
  }
  Stacks sum = builder.finish();
  sum.path = join(paths, " + ");
  sum.format = "stacks";
  sum.unit = first.unit;
  sum.ms_per_unit = has_times ? first.ms_per_unit : std::nullopt;
  sum.warnings = warnings;
  return sum;
}

std::string summary_of(const Breakdown& breakdown) {
  const auto& classes = breakdown.classes;
  std::string summary = fmt::format("{} of the samples go to {}", format_share(classes[0].share),
                                    phrase_for(classes[0].activity));
  if (classes.size() > 1 && classes[1].share >= kWorthAWord) {
    summary += fmt::format(", and {} to {}", format_share(classes[1].share),
                           phrase_for(classes[1].activity));
  }
  return summary + ".";
}

std::optional<std::string> note_on_symbols(const Breakdown& breakdown) {
  constexpr size_t kMostNamed = 3;
  double share = 0;
  double unclassed = 0;
  std::vector<std::string> places;
  for (const Breakdown::Unnamed& part : breakdown.unnamed) {
    share += part.share;
    unclassed += part.unclassed_share;
    if (places.size() == kMostNamed || (!places.empty() && part.share < 0.01)) continue;
    places.push_back(fmt::format("{} in {}", format_share(part.share),
                                 part.library.empty() ? "no known library" : part.library));
  }
  if (share < kWorthAWord) return std::nullopt;
  const std::string guessed = share - unclassed < 0.005
                                  ? ""
                                  : fmt::format(
                                        " For {}, the class is a guess from the caller or "
                                        "the library.",
                                        format_share(share - unclassed));
  return fmt::format(
      "{} of the samples are in code without symbols: {}.{} For names, record a build that is not "
      "stripped (CMAKE_BUILD_TYPE=RelWithDebInfo), install a system library's debug package, or "
      "give unstripped copies to `perf script --symfs`.",
      format_share(share), join(places, ", "), guessed);
}

std::vector<std::string> notes_on(const Stacks& stacks, const Breakdown& breakdown,
                                  const std::vector<Finding>& findings) {
  // With 100 samples, a share is good to about 10 points.
  constexpr double kFewSamples = 100;
  std::vector<std::string> notes;
  for (const Finding& finding : findings)
    notes.push_back(fmt::format("{}: {} {}", finding.id, finding.message, finding.advice));
  if (const auto note = note_on_symbols(breakdown)) notes.push_back(*note);
  double in_python = 0;
  for (const Breakdown::HotFrame& frame : breakdown.frames)
    in_python += Frame{frame.name}.is_python() ? frame.share : 0;
  if (in_python > 0.5) {
    notes.emplace_back(
        "Most stacks end in a Python function, which hides the kernels that it calls. Record with "
        "`py-spy record --native`, or with perf.");
  }
  if (stacks.unit == "samples" && stacks.total < kFewSamples)
    notes.emplace_back("With so few samples the shares are rough; record for longer.");
  return notes;
}

std::vector<StackChange> changes_in(const StackComparison& comparison, bool by_class) {
  std::map<std::pair<std::string, Activity>, StackChange> rows;
  for (const auto& [profile, side] : {std::pair(&comparison.before, &StackChange::before),
                                      std::pair(&comparison.after, &StackChange::after)}) {
    for (const Breakdown::HotFrame& frame : profile->breakdown.frames) {
      const StackChange row{by_class ? std::string(name_of(frame.activity)) : frame.name,
                            frame.activity};
      rows.try_emplace({row.name, row.activity}, row).first->second.*side += frame.share;
    }
  }
  std::vector<StackChange> changes;
  for (const auto& entry : rows) changes.push_back(entry.second);
  std::ranges::stable_sort(changes, std::greater(), [&](const StackChange& row) {
    return std::abs(comparison.growth_of(row));
  });
  return changes;
}

std::string summary_of(const StackComparison& comparison) {
  const StackChange& largest = comparison.classes[0];
  if (std::abs(comparison.growth_of(largest)) < 0.01)
    return "No class of work differs between A and B by as much as 1% of A's samples.";
  if (comparison.ratio) {
    return fmt::format(
        "B holds {:.2f} times the processor time of A; the largest change is in {}, from {} to {}.",
        *comparison.ratio, phrase_for(largest.activity),
        format_ms(*comparison.before.ms_of_share(largest.before)),
        format_ms(*comparison.after.ms_of_share(largest.after)));
  }
  const auto growth = [&](const StackChange& row) { return comparison.growth_of(row); };
  const auto [fell, rose] = std::ranges::minmax(comparison.classes, {}, growth);
  return fmt::format(
      "B gives more of its samples to {} ({} against A's {}), and fewer to {} ({} against {}).",
      phrase_for(rose.activity), format_share(rose.after), format_share(rose.before),
      phrase_for(fell.activity), format_share(fell.after), format_share(fell.before));
}

std::vector<std::string> notes_on(const StackComparison& comparison) {
  std::vector<std::string> notes = {
      comparison.ratio
          ? "Times are the processor's, over all threads. They compare the two only if both "
            "recordings cover the same work."
          : "Shares of samples are not times: a class can grow in share while it shrinks in time. "
            "For times, give both as `perf script` text of the cpu-clock event, which holds each "
            "sample's period."};
  for (const StackChange& row : comparison.classes) {
    const double share = std::max(row.before, row.after);
    if (row.activity > Activity::Reduction || share < 0.02 || std::min(row.before, row.after) > 0)
      continue;
    const bool is_in_a = row.before > 0;
    const double unseen =
        (is_in_a ? comparison.after : comparison.before).breakdown.share_of(Activity::NoSymbols);
    notes.push_back(fmt::format(
        "{} gives {} of its samples to {}, and {} shows none{}.", is_in_a ? "A" : "B",
        format_share(share), phrase_for(row.activity), is_in_a ? "B" : "A",
        unseen < kWorthAWord
            ? ""
            : fmt::format(" outside the {} that have no symbols", format_share(unseen))));
  }
  for (const std::string& note : comparison.before.notes) notes.push_back("In A: " + note);
  for (const std::string& note : comparison.after.notes) notes.push_back("In B: " + note);
  return notes;
}

}  // namespace

bool are_all_stacks(const std::vector<std::string>& paths) {
  return std::ranges::all_of(paths, is_stacks);
}

StackProfile profile_stacks(const std::vector<std::string>& paths) {
  std::vector<Stacks> parts;
  for (const std::string& path : paths) parts.push_back(read_named(path));
  StackProfile profile{parts.size() == 1 ? std::move(parts[0]) : sum_of(parts)};
  profile.breakdown = break_down(profile.stacks);
  profile.summary = summary_of(profile.breakdown);
  OpTimes no_ops;
  profile.findings =
      runtime_rules::diagnose({.method = Graph(), .samples = &profile.breakdown}, no_ops);
  profile.notes = notes_on(profile.stacks, profile.breakdown, profile.findings);
  if (paths.size() > 1) {
    profile.notes.insert(profile.notes.begin(),
                         "The files are added up. To set two against each other, use `modelwhy "
                         "compare A B`.");
  }
  return profile;
}

StackComparison compare_stacks(const std::string& before, const std::string& after) {
  for (const auto& [path, other] : {std::pair(before, after), std::pair(after, before)}) {
    if (is_stacks(path)) continue;
    if (std::error_code error; !std::filesystem::is_directory(path, error))
      within(path, [&file = path] { map_input(file); });
    fail("{}: holds no sampled stacks, so it cannot be compared with {}, which does", path, other);
  }
  StackComparison comparison{profile_stacks({before}), profile_stacks({after})};
  const std::optional<double> before_ms = comparison.before.ms_of_share(1);
  const std::optional<double> after_ms = comparison.after.ms_of_share(1);
  if (before_ms && after_ms) comparison.ratio = *after_ms / *before_ms;
  comparison.classes = changes_in(comparison, true);
  comparison.frames = changes_in(comparison, false);
  comparison.summary = summary_of(comparison);
  comparison.notes = notes_on(comparison);
  return comparison;
}

std::string label_of(const Breakdown::HotFrame& frame) {
  return frame.caller.empty() ? frame.name : frame.name + " under " + frame.caller;
}

}  // namespace modelwhy
