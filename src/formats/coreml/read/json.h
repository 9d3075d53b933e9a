#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "base/error.h"

namespace modelwhy::coreml {

using Json = nlohmann::json;

// Runs `action`, and turns a syntax error, a missing key or a wrong type into an Error.
template <typename Action>
auto reading_json(Action&& action) {
  try {
    return action();
  } catch (const Json::exception& error) {
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);  // "[json.exception.parse_error.101] "
    // The text that was last read may be long, or private.
    fail("{}", message.substr(0, message.find("; last read")));
  }
}

template <typename Reader>
auto read_json(std::string_view text, Reader&& reader) {
  return reading_json([&] { return reader(Json::parse(text)); });
}

}  // namespace modelwhy::coreml
