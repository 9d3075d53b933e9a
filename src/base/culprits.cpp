#include "base/culprits.h"

#include <algorithm>
#include <map>

namespace modelwhy {
namespace {

constexpr int kMostFurtherTrials = 40;

// The least count from 1 to `most` that shows it, as `most` does.
size_t least_count(size_t most, const std::function<bool(size_t)>& shows) {
  for (size_t too_few = 0; most - too_few > 1;) {
    const size_t middle = (too_few + most) / 2;
    (shows(middle) ? most : too_few) = middle;
  }
  return most;
}

}  // namespace

Suspects find_culprits(const Suspects& all, const Suspects& likely,
                       const std::function<bool(const Suspects&)>& shows) {
  std::map<Suspects, bool> known = {{all, true}};
  const auto holds = [&](const Suspects& some) {
    if (!known.contains(some)) known[some] = shows(some);
    return known.at(some);
  };
  Suspects left = !likely.empty() && holds(likely) ? likely : all;
  const auto front = [&](size_t count) {
    return Suspects(left.begin(), left.begin() + static_cast<ptrdiff_t>(count));
  };
  const auto back = [&](size_t count) {
    return Suspects(left.end() - static_cast<ptrdiff_t>(count), left.end());
  };
  left = front(least_count(left.size(), [&](size_t count) { return holds(front(count)); }));
  if (holds(back(1))) return back(1);
  left = back(least_count(left.size(), [&](size_t count) { return holds(back(count)); }));
  // Both ends are needed. Ever shorter stretches between them are left out.
  int trials = 0;
  for (size_t length = left.size() - std::min<size_t>(left.size(), 2); length > 0;
       length = length == 1 ? 0 : (length + 1) / 2) {
    for (size_t first = 1; first + 1 < left.size() && trials < kMostFurtherTrials; ++trials) {
      Suspects fewer = left;
      fewer.erase(
          fewer.begin() + static_cast<ptrdiff_t>(first),
          fewer.begin() + static_cast<ptrdiff_t>(std::min(first + length, left.size() - 1)));
      if (holds(fewer)) {
        left = fewer;
      } else {
        first += length;
      }
    }
  }
  return left;
}

}  // namespace modelwhy
