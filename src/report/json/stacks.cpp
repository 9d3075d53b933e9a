#include "profile/profile.h"
#include "report/json/json.h"
#include "report/json/measurement.h"

namespace modelwhy {
namespace {

constexpr std::string_view kBasis = name_of(Basis::Measured);

Json source_of(const StackProfile& profile) {
  const Stacks& stacks = profile.stacks;
  return {{"path", stacks.path},
          {"format", stacks.format},
          {"total", stacks.total},
          {"unit", stacks.unit},
          {"time_ms", or_null(profile.ms_of_share(1))},
          {"warnings", stacks.warnings}};
}

Json groups_of(const StackProfile& profile, const std::string& by) {
  Json rows = Json::array();
  for (const auto& [name, share] : group_frames(profile.breakdown, by))
    rows.push_back(
        {{"name", name}, {"time_ms", or_null(profile.ms_of_share(share))}, {"share", share}});
  return rows;
}

// With the fields of a model's ops.
Json frames_of(const StackProfile& profile) {
  Json rows = Json::array();
  for (const Breakdown::HotFrame& frame : profile.breakdown.frames) {
    rows.push_back({{"index", rows.size()},
                    {"type", name_of(frame.activity)},
                    {"name", frame.name},
                    {"device", nullptr},
                    {"supported", nullptr},
                    {"reason", nullptr},
                    {"time_ms", or_null(profile.ms_of_share(frame.share))},
                    {"share", frame.share},
                    {"basis", kBasis},
                    {"flops", nullptr},
                    {"bytes", nullptr},
                    {"library", or_null(frame.library)},
                    {"caller", or_null(frame.caller)}});
  }
  return rows;
}

Json rows_of(const std::vector<StackChange>& changes, const StackComparison& comparison) {
  Json rows = Json::array();
  for (const StackChange& row : changes) {
    rows.push_back({{"name", row.name},
                    {"type", name_of(row.activity)},
                    {"before", row.before},
                    {"after", row.after},
                    {"time_ms",
                     {{"before", or_null(comparison.before.ms_of_share(row.before))},
                      {"after", or_null(comparison.after.ms_of_share(row.after))}}}});
  }
  return rows;
}

}  // namespace

std::string stack_profile_json(const StackProfile& profile) {
  Json unnamed = Json::array();
  for (const auto& [library, share, unclassed] : profile.breakdown.unnamed)
    unnamed.push_back(
        {{"library", or_null(library)}, {"share", share}, {"unclassed_share", unclassed}});
  Json signs = Json::array();
  for (const auto& [sign, share, example] : profile.breakdown.signs)
    signs.push_back({{"id", name_of(sign)}, {"share", share}, {"example", example}});
  return json_document({{"model", nullptr},
                        {"stacks", source_of(profile)},
                        {"summary", profile.summary},
                        {"basis", kBasis},
                        {"findings", untimed_findings_json(profile.findings)},
                        {"notes", profile.notes},
                        {"classes", groups_of(profile, "type")},
                        {"signs", signs},
                        {"no_symbols", unnamed},
                        {"frames", frames_of(profile)}});
}

std::string stack_frames_json(const StackProfile& profile, const std::string& by) {
  Json fields = {{"model", nullptr},
                 {"stacks", source_of(profile)},
                 {"basis", kBasis},
                 {"total_ms", or_null(profile.ms_of_share(1))},
                 {"ops", frames_of(profile)}};
  if (!by.empty()) fields["groups"] = groups_of(profile, by);
  return json_document(std::move(fields));
}

std::string stack_comparison_json(const StackComparison& comparison) {
  return json_document(
      {{"models", nullptr},
       {"stacks",
        {{"before", source_of(comparison.before)}, {"after", source_of(comparison.after)}}},
       {"summary", comparison.summary},
       {"notes", comparison.notes},
       {"ratio", or_null(comparison.ratio)},
       {"basis", kBasis},
       {"significant", nullptr},
       {"rows", rows_of(comparison.classes, comparison)},
       {"frames", rows_of(comparison.frames, comparison)}});
}

}  // namespace modelwhy
