#include "ir/repeats.h"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

namespace modelwhy {
namespace {

using Items = std::span<const size_t>;

constexpr size_t kShortestBlock = 3;
constexpr size_t kMostLengths = 24;

// The commonest distances from three items in a row to their last occurrence, shortest first.
std::vector<size_t> likely_lengths(Items items) {
  constexpr size_t kMultiplier = 1000003;
  std::unordered_map<size_t, size_t> last_seen;
  std::map<size_t, size_t> votes;
  for (size_t i = 2; i < items.size(); ++i) {
    const size_t key = (items[i - 2] * kMultiplier + items[i - 1]) * kMultiplier + items[i];
    const auto [seen, is_new] = last_seen.try_emplace(key, i);
    const size_t distance = i - std::exchange(seen->second, i);
    if (!is_new) ++votes[distance * ((kShortestBlock + distance - 1) / distance)];
  }
  std::vector<size_t> lengths;
  lengths.reserve(votes.size());
  for (const auto& entry : votes) lengths.push_back(entry.first);
  std::ranges::stable_sort(lengths, std::greater(), [&](size_t length) { return votes[length]; });
  lengths.resize(std::min(lengths.size(), kMostLengths));
  std::ranges::sort(lengths);
  return lengths;
}

Repeat widest_repeat(Items items) {
  Repeat best;
  for (const size_t length : likely_lengths(items)) {
    size_t run = 0;  // how many items up to here equal the one a block before
    for (size_t i = length; i < items.size(); ++i) {
      run = items[i] == items[i - length] ? run + 1 : 0;
      const size_t count = run / length + 1;
      if (count > 1 && count * length > best.count * best.length)
        best = {i + 1 - run - length, length, count};
    }
  }
  return best;
}

}  // namespace

std::vector<Repeat> find_repeats(const std::vector<size_t>& items) {
  constexpr size_t kMostRepeats = 200;  // bounds the work
  std::vector<Repeat> repeats;
  std::vector<Items> pending = {items};
  for (size_t next = 0; next < pending.size() && repeats.size() < kMostRepeats; ++next) {
    const Items part = pending[next];
    Repeat repeat = widest_repeat(part);
    if (repeat.count == 0) continue;
    pending.push_back(part.first(repeat.start));
    pending.push_back(part.subspan(repeat.start + repeat.count * repeat.length));
    repeat.start += part.data() - items.data();
    repeats.push_back(repeat);
  }
  std::ranges::sort(repeats, {}, &Repeat::start);
  return repeats;
}

}  // namespace modelwhy
