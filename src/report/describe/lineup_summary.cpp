#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "report/describe/lineup.h"
#include "report/describe/outputs.h"

namespace modelwhy {
namespace {

// int8 moves most outputs by a few percent. Ten is another answer, or needs a look at the least.
constexpr double kFarOff = 0.1;

// "a, b and 3 more"
std::string some_names(const Lineup& lineup, const std::vector<size_t>& rows) {
  constexpr size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (const size_t row : rows) names.push_back(lineup.rows[row].name);
  std::string last = names.back();
  if (names.size() > kMostNamed) last = fmt::format("{} more", names.size() - kMostNamed + 1);
  names.resize(std::min(names.size(), kMostNamed) - 1);
  return names.empty() ? last : join(names, ", ") + " and " + last;
}

std::optional<double> gravity_of_row(const Lineup& lineup, size_t row) {
  if (row == lineup.reference) return 0;
  const std::optional<OutputChange>& change = lineup.rows[row].outputs;
  if (!change || change->worst() == nullptr) return std::nullopt;
  return change->worst()->difference.gravity();
}

// What a reader must know of a model before choosing it: "; its outputs differ ...".
std::string price_of(const Lineup& lineup, size_t place) {
  const LineupRow& row = lineup.rows[place];
  std::string text;
  if (const std::optional<double> gravity = gravity_of_row(lineup, place);
      gravity && place != lineup.reference) {
    text = (*gravity >= kFarOff ? ", but " : "; ") +
           difference_clause(*row.outputs, lineup.rows[*lineup.reference].name);
  }
  if (const Finding* finding = row.worst_finding().first;
      finding != nullptr && finding->severity == Severity::High && !finding->share)
    text += fmt::format("; it has a high finding, {}", finding->id);
  return text;
}

std::string where_timed(const TimeScale& scale) {
  if (scale.title == kTimedHere) return "on this machine";
  if (scale.title == kTimedOnDevice) return "on the device";
  if (scale.title == kRecorded) return "as recorded";
  if (scale.basis == Basis::Measured) return fmt::format("as measured ({})", scale.title);
  return (scale.basis == Basis::Planned ? "by " : "by the ") + scale.title;
}

std::string speed_sentences(const Lineup& lineup, const Ranking& ranking, size_t candidates) {
  const auto& [best, time] = ranking.rows[0];
  const std::string among = ranking.rows.size() == candidates
                                ? ""
                                : fmt::format("Of the {} that can be compared {}, ",
                                              ranking.rows.size(), where_timed(ranking.scale));
  const std::string where = among.empty() ? " " + where_timed(ranking.scale) : "";
  if (ranking.tied > 1) {
    std::vector<size_t> tied;
    for (size_t i = 0; i < ranking.tied; ++i) tied.push_back(ranking.rows[i].first);
    std::ranges::sort(tied);
    return fmt::format("{}{} are {}{}, too close to tell apart.", among, some_names(lineup, tied),
                       tied.size() == ranking.rows.size() ? "about equally fast" : "the fastest",
                       where);
  }
  const auto first = std::ranges::min_element(ranking.rows.begin() + 1, ranking.rows.end(), {},
                                              [](const auto& entry) { return entry.first; });
  const auto& [rival, rival_time] = first->first < best ? *first : ranking.rows[1];
  std::string text = fmt::format(
      "{}{} is the fastest{} ({}, against {} for {}){}{}.", among, lineup.rows[best].name, where,
      format_ms(time.ms), format_ms(rival_time.ms), lineup.rows[rival].name,
      lineup.smallest == best ? " and the smallest" : "", price_of(lineup, best));
  if (gravity_of_row(lineup, best) < kFarOff) return text;
  const auto close = std::ranges::find_if(ranking.rows, [&](const auto& entry) {
    return gravity_of_row(lineup, entry.first).value_or(kFarOff) < kFarOff;
  });
  if (close == ranking.rows.end()) return text;
  return fmt::format("{} The fastest whose outputs stay within {} is {}.", text,
                     format_share(kFarOff), lineup.rows[close->first].name);
}

void add_choice(const Lineup& lineup, size_t candidates, std::vector<std::string>& sentences) {
  constexpr size_t kMostRankings = 2;
  std::set<size_t> covered;
  std::set<size_t> named;
  std::set<std::string> told;  // the scales
  for (const Ranking& ranking : lineup.rankings) {
    const auto is_covered = [&](const auto& entry) { return covered.contains(entry.first); };
    if (told.size() == kMostRankings || std::ranges::all_of(ranking.rows, is_covered) ||
        !told.insert(ranking.scale.title).second)
      continue;
    sentences.push_back(speed_sentences(lineup, ranking, candidates));
    for (const auto& [row, time] : ranking.rows) covered.insert(row);
    if (ranking.tied == 1) named.insert(ranking.rows[0].first);
  }
  if (const auto smallest = lineup.smallest; smallest && !named.contains(*smallest)) {
    const LineupRow& row = lineup.rows[*smallest];
    sentences.push_back(fmt::format(
        "{} is the smallest{} ({}){}.", row.name,
        std::ranges::any_of(lineup.rows, &LineupRow::lacks_weights) ? " that has all its weights"
                                                                    : "",
        format_bytes(static_cast<double>(*row.file_bytes)), price_of(lineup, *smallest)));
  }
  if (!told.empty()) return;
  sentences.emplace_back(
      lineup.has_like_work
          ? "No two have comparable times, so none is named the fastest; record each on your "
            "device."
          : "No two have comparable times for like inputs, so none is named the fastest.");
}

}  // namespace

std::string lineup_summary(const Lineup& lineup) {
  if (const LineupRow& only = lineup.rows[0]; lineup.rows.size() == 1 && only.error.empty())
    return fmt::format("{} is the only model. {}", only.name,
                       only.check ? only.check->summary : only.explanation->summary);
  std::vector<size_t> good, over, undecided, bad;
  for (size_t i = 0; i < lineup.rows.size(); ++i) {
    const LineupRow& row = lineup.rows[i];
    (!row.error.empty()                ? bad
     : !row.check || row.check->passed ? good
     : row.check->undecided            ? undecided
                                       : over)
        .push_back(i);
  }
  std::vector<std::string> sentences;
  const auto tell = [&](const std::vector<size_t>& rows, std::string_view of_one,
                        std::string_view of_many) {
    if (!rows.empty())
      sentences.push_back(
          fmt::format("{} {}.", some_names(lineup, rows), rows.size() == 1 ? of_one : of_many));
  };
  if (lineup.is_check) {
    if (good.size() == lineup.rows.size()) {
      sentences.push_back(fmt::format("All {} models are within budget.", good.size()));
    } else {
      tell(good, "is within budget", "are within budget");
    }
    tell(over, "is over budget", "are over budget");
    tell(undecided, "is too noisy to judge", "are too noisy to judge");
    tell(bad, "could not be checked", "could not be checked");
    if (good.size() > 1 && good.size() < lineup.rows.size())
      sentences.emplace_back("Within budget:");
  }
  if (good.size() > 1) add_choice(lineup, good.size(), sentences);
  if (lineup.is_check) return join(sentences, " ");
  if (good.size() == 1) tell(good, "is the only one that can be read", "");
  tell(bad, "cannot be read", "cannot be read");
  return join(sentences, " ");
}

}  // namespace modelwhy
