#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/error.h"

// A model may have taken over its runner, so nothing in a reply is trusted.
namespace modelwhy {

// A message, with the end of its line.
std::string line_of(const nlohmann::json& fields);

// These fail for any other value.
double milliseconds_in(const nlohmann::json& value);
std::vector<double> call_times_in(const nlohmann::json& list, size_t least, size_t most);
int64_t whole_number_in(const nlohmann::json& value, int64_t least, int64_t most);
// Cut to the length of a message.
std::string short_text_in(const nlohmann::json& value);

// Turns a missing field or a wrong type in a reply into an Error.
template <typename Action>
auto reading_reply(Action&& action) {
  try {
    return action();
  } catch (const nlohmann::json::exception&) {
    fail("the runner's reply makes no sense");
  }
}

}  // namespace modelwhy
