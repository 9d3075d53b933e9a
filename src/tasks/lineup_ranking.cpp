#include <algorithm>
#include <set>

#include "profile/ratio.h"
#include "tasks/lineup_steps.h"

namespace modelwhy {
namespace {

// The calls and the sizes of their inputs. Formats name their methods differently.
using RowWork = std::multiset<std::pair<size_t, std::vector<int64_t>>>;

RowWork work_of_row(const LineupRow& row) {
  RowWork work;
  for (const auto& [method, sizes] : row.input_sizes) {
    if (const size_t calls = row.workload.calls_of(method); calls > 0) work.emplace(calls, sizes);
  }
  return work;
}

bool is_candidate(const LineupRow& row) {
  return row.error.empty() && (!row.check || row.check->passed);
}

void settle(Ranking& ranking) {
  std::ranges::stable_sort(ranking.rows, {}, [](const auto& entry) { return entry.second.ms; });
  const LineupTime& best = ranking.rows[0].second;
  const auto is_as_fast = [&](const LineupTime& time) {
    return time.low_ms <= best.high_ms || time.ms < kLeastDifference * best.ms;
  };
  while (ranking.tied < ranking.rows.size() && is_as_fast(ranking.rows[ranking.tied].second))
    ++ranking.tied;
}

}  // namespace

void rank_rows(Lineup& lineup) {
  std::map<std::pair<std::string, RowWork>, size_t> places;
  std::set<RowWork> works;
  size_t sized = 0;
  for (size_t i = 0; i < lineup.rows.size(); ++i) {
    const LineupRow& row = lineup.rows[i];
    if (!is_candidate(row)) continue;
    works.insert(work_of_row(row));
    for (const LineupTime& time : row.times) {
      const auto [place, is_new] =
          places.try_emplace({time.scale.title, work_of_row(row)}, lineup.rankings.size());
      if (is_new) lineup.rankings.push_back({time.scale});
      lineup.rankings[place->second].rows.emplace_back(i, time);
    }
    if (!row.file_bytes || row.lacks_weights) continue;
    ++sized;
    if (!lineup.smallest || row.file_bytes < lineup.rows[*lineup.smallest].file_bytes)
      lineup.smallest = i;
  }
  if (sized < 2) lineup.smallest.reset();
  lineup.has_like_work = works.size() <= 1;
  std::erase_if(lineup.rankings, [](const Ranking& ranking) { return ranking.rows.size() < 2; });
  for (Ranking& ranking : lineup.rankings) settle(ranking);
  std::ranges::stable_sort(lineup.rankings, {}, [](const Ranking& ranking) {
    return std::tuple(ranking.scale.basis, is_timed_now(ranking.scale.title),
                      -std::ssize(ranking.rows));
  });
}

}  // namespace modelwhy
