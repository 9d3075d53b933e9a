#pragma once

#include <array>
#include <functional>
#include <string>

#include "profile/ratio.h"

// Ratios of times, as every report writes them.
namespace modelwhy {

// "0.021", "1.27", "53.2", "210"
std::string format_factor(double factor);
// "1.22 to 1.34", rounded outwards.
std::string format_interval(const Ratio& ratio, std::string_view link = "to");

// Two times, with as many digits as it takes for a reader who divides them to get the ratio that
// stands beside them. `shown` writes that ratio, given the second time over the first.
std::array<std::string, 2> times_that_agree(const std::array<double, 2>& ms,
                                            const std::function<std::string(double)>& shown);

}  // namespace modelwhy
