#pragma once

#include <optional>
#include <string_view>

// Amounts as people write them, in any case and with or without a space.
namespace modelwhy {

// "25%" is 0.25.
std::optional<double> share_from(std::string_view text);
// In B, kB, MB, GB, KiB, MiB or GiB.
std::optional<double> bytes_from(std::string_view text);

}  // namespace modelwhy
