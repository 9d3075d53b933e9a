#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

// The choice that `word` is a slip for, or a part of. Empty if none is near.
std::string nearest(std::string_view word, const std::vector<std::string>& choices);

// How a message about a wrong word ends: "did you mean 'x'?", or else `otherwise`, or else the
// list of choices.
std::string suggestion(std::string_view word, const std::vector<std::string>& choices,
                       std::string_view otherwise = {});

}  // namespace modelwhy
