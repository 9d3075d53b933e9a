#include "report/describe/ratios.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace modelwhy {
namespace {

struct WrittenTime {
  std::string text;
  double ms = 0;  // as it reads
};

// In the units of format_ms().
WrittenTime written_time(double ms, int digits) {
  const bool is_in_seconds = ms >= 10000;
  const double unit = is_in_seconds ? 1000 : 1;
  const int whole_digits = ms > 0 ? static_cast<int>(std::floor(std::log10(ms / unit))) + 1 : 1;
  const int decimals = std::max(digits - whole_digits, 0);
  const double step = std::pow(10, -decimals);
  const double rounded = std::round(ms / unit / step) * step;
  return {fmt::format("{:.{}f} {}", rounded, decimals, is_in_seconds ? "s" : "ms"), rounded * unit};
}

int decimals_for(double factor) {
  return factor < 0.01 ? 4 : factor < 0.1 ? 3 : factor < 10 ? 2 : factor < 100 ? 1 : 0;
}

}  // namespace

std::string format_factor(double factor) {
  return fmt::format("{:.{}f}", factor, decimals_for(factor));
}

std::string format_interval(const Ratio& ratio, std::string_view link) {
  constexpr double kSlack = 1e-6;  // so that an end which is round stays as it is
  const int decimals = decimals_for(ratio.value);
  const double scale = std::pow(10, decimals);
  return fmt::format("{:.{}f} {} {:.{}f}", std::floor(ratio.low * scale + kSlack) / scale, decimals,
                     link, std::ceil(ratio.high * scale - kSlack) / scale, decimals);
}

std::array<std::string, 2> times_that_agree(const std::array<double, 2>& ms,
                                            const std::function<std::string(double)>& shown) {
  constexpr int kMostDigits = 9;  // a ratio may lie exactly between two roundings
  for (int digits = 3;; ++digits) {
    const WrittenTime first = written_time(ms[0], digits);
    const WrittenTime second = written_time(ms[1], digits);
    if (digits == kMostDigits || ms[0] <= 0 || shown(second.ms / first.ms) == shown(ms[1] / ms[0]))
      return {first.text, second.text};
  }
}

}  // namespace modelwhy
