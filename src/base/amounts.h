#pragma once

#include <optional>
#include <string_view>

// Amounts as people write them, in any case and with or without a space.
namespace modelwhy {

// From 0 up: "30", ".5", "1e-3".
std::optional<double> number_from(std::string_view text);
// "25%" is 0.25.
std::optional<double> share_from(std::string_view text);
// In B, kB, MB, GB, KiB, MiB or GiB.
std::optional<double> bytes_from(std::string_view text);

}  // namespace modelwhy
