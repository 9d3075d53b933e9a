#pragma once

#include <nlohmann/json.hpp>
#include <optional>

// What the writers of JSON share.
namespace modelwhy {

using Json = nlohmann::ordered_json;

struct Overview;
Json overview_json(const Overview& overview);

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// ASCII only, so that no text from a model can steer a terminal.
inline std::string json_document(const Json& fields) {
  Json document = {{"schema", 1}};
  document.update(fields);
  return document.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace modelwhy
