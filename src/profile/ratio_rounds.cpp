#include "profile/ratio_rounds.h"

#include <cmath>

namespace modelwhy {
namespace {

constexpr size_t kUsualRounds = 6;
constexpr size_t kMostRounds = 24;

// Within 8%, or within a tenth of a large change.
bool is_narrow(const Ratio& ratio) {
  constexpr double kWideInterval = 1.08;
  return std::log(ratio.high / ratio.low) <
         std::max(std::log(kWideInterval), std::abs(std::log(ratio.value)) / 10);
}

// On a noisy machine, more rounds are taken until the interval is narrow.
bool has_figure(const Ratio& ratio, const Effort& spent, size_t least) {
  constexpr double kPatienceSeconds = 15;
  if (spent.rounds < least) return false;
  return is_narrow(ratio) || (spent.seconds > kPatienceSeconds &&
                              spent.rounds >= (spent.has_long_calls ? least : 2 * least));
}

// Only a plain change is believed early. What looks slower is otherwise timed in full, since it
// would be refused.
bool has_verdict(const Ratio& ratio, const Effort& spent) {
  constexpr size_t kLeastRounds = 4;
  constexpr double kPlain = 1.1;
  constexpr double kLeastSeconds = 2;
  constexpr double kMostSeconds = 4;
  const bool is_plain = ratio.low > kPlain || ratio.high < 1 / kPlain;
  if (is_plain && (spent.rounds >= kLeastRounds || spent.has_long_calls) &&
      (is_narrow(ratio) || spent.seconds > kLeastSeconds))
    return true;
  return has_figure(ratio, spent, kUsualRounds) ||
         (ratio.value < 1 && spent.rounds >= kUsualRounds && spent.seconds > kMostSeconds);
}

}  // namespace

bool has_enough_rounds(const Ratio& ratio, const Effort& spent, Aim aim) {
  if (spent.rounds >= kMostRounds) return true;
  if (aim == Aim::Verdict) return has_verdict(ratio, spent);
  return has_figure(ratio, spent, spent.has_long_calls ? kFewestRounds : kUsualRounds);
}

}  // namespace modelwhy
