#include "analysis/strips.h"

#include <algorithm>
#include <numeric>

#include "base/divide.h"

namespace modelwhy::analysis {

Strip Strip::scaled(size_t its_axis, int64_t times, int64_t over) const {
  const int64_t more = element_count({rows, times});
  const int64_t fewer = element_count({per, over});
  const int64_t common = std::gcd(more, fewer);
  return {its_axis, more / common, fewer / common};
}

void Strip::follow(const Slide& slide, int64_t size, const Strip& operand, int64_t operand_size) {
  head = std::max(head, divide_up(operand.head * slide.up - slide.first, slide.down));
  tail = std::max(
      tail, size - divide_up((operand_size - operand.tail) * slide.up - slide.last, slide.down));
}

void Reach::include(const Strip& strip, int64_t size) {
  period = std::lcm(period, strip.per);
  sound = std::min(sound, (size - strip.head - strip.tail) * strip.per / strip.rows);
  whole = std::max(whole, divide_up(size * strip.per, strip.rows));
}

Ints Reach::starts_for(int64_t count) const {
  const int64_t cut = cut_for(count);
  const int64_t advance = sound / period * period - cut;
  Ints starts = {0};
  while (starts.back() < cut) starts.push_back(std::min(starts.back() + advance, cut));
  return starts;
}

}  // namespace modelwhy::analysis
