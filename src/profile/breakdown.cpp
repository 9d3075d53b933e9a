#include "profile/breakdown.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace modelwhy {
namespace {

template <typename Key, typename Row>
std::vector<Row> largest_first(const std::map<Key, Row>& by_key) {
  std::vector<Row> rows;
  rows.reserve(by_key.size());
  for (const auto& entry : by_key) rows.push_back(entry.second);
  std::ranges::stable_sort(rows, std::greater(), &Row::share);
  return rows;
}

// Many stacks share a frame, and each row holds a copy of its name.
std::vector<std::string> short_names_in(const Stacks& stacks) {
  constexpr size_t kLongest = 2000;
  std::vector<std::string> names;
  names.reserve(stacks.frames.size());
  for (const Frame& frame : stacks.frames) names.push_back(frame.short_name().substr(0, kLongest));
  return names;
}

std::optional<FrameId> caller_in(const Stack& stack, const Stacks& stacks,
                                 const Classifier& classifier) {
  if (const auto kernel = classifier.kernel_of(stack.frames)) return kernel;
  // The outermost frame of perf's stacks is the thread's name.
  for (size_t i = stack.frames.size() - 1; i > 0; --i) {
    if (!stacks.frames[stack.frames[i]].symbol.empty()) return stack.frames[i];
  }
  return std::nullopt;
}

}  // namespace

double Breakdown::share_of(Activity activity) const {
  const auto found = std::ranges::find(classes, activity, &Class::activity);
  return found == classes.end() ? 0 : found->share;
}

const Breakdown::BuildSign* Breakdown::find(Sign sign) const {
  const auto found = std::ranges::find(signs, sign, &BuildSign::sign);
  return found == signs.end() ? nullptr : &*found;
}

Breakdown break_down(const Stacks& stacks) {
  const Classifier classifier(stacks.frames);
  const std::vector<std::string> names = short_names_in(stacks);
  std::map<Activity, Breakdown::Class> classes;
  std::map<std::tuple<std::string, std::string, std::string, Activity>, Breakdown::HotFrame> frames;
  std::map<std::string, Breakdown::Unnamed> unnamed;
  std::map<Sign, std::map<FrameId, double>> sightings;
  for (const Stack& stack : stacks.stacks) {
    const double share = stack.weight / stacks.total;
    const Activity activity = classifier.activity_of(stack.frames);
    classes.try_emplace(activity, Breakdown::Class{activity}).first->second.share += share;

    const Frame& leaf = stacks.frames[stack.frames.back()];
    const auto caller = leaf.symbol.empty() ? caller_in(stack, stacks, classifier) : std::nullopt;
    const Breakdown::HotFrame row{names[stack.frames.back()], caller ? names[*caller] : "",
                                  leaf.library, activity};
    frames.try_emplace({row.name, row.caller, row.library, activity}, row).first->second.share +=
        share;
    if (leaf.symbol.empty()) {
      auto& library =
          unnamed.try_emplace(leaf.library, Breakdown::Unnamed{leaf.library}).first->second;
      library.share += share;
      if (activity == Activity::NoSymbols) library.unclassed_share += share;
    }
    for (const auto& [sign, frame] : classifier.signs_in(stack.frames))
      sightings[sign][frame] += share;
  }

  std::map<Sign, Breakdown::BuildSign> signs;
  for (const auto& [sign, shares] : sightings) {
    const auto hottest =
        std::ranges::max_element(shares, {}, [](const auto& entry) { return entry.second; });
    Breakdown::BuildSign& row = signs[sign] = {sign, 0, names[hottest->first]};
    for (const auto& entry : shares) row.share += entry.second;
  }
  return {largest_first(classes), largest_first(frames), largest_first(unnamed),
          largest_first(signs)};
}

std::vector<FrameGroup> group_frames(const Breakdown& breakdown, const std::string& by) {
  std::map<std::string, FrameGroup> groups;
  for (const Breakdown::HotFrame& frame : breakdown.frames) {
    const std::string name = by == "type"            ? std::string(name_of(frame.activity))
                             : frame.library.empty() ? "(unknown)"
                                                     : frame.library;
    groups.try_emplace(name, FrameGroup{name}).first->second.share += frame.share;
  }
  return largest_first(groups);
}

}  // namespace modelwhy
