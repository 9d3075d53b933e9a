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

// Like `update`, but it copies no list of ops. An ordered object copies its fields as it grows.
inline void move_fields(Json source, Json& target) {
  target.get_ref<Json::object_t&>().reserve(target.size() + source.size());
  for (auto& [name, value] : source.get_ref<Json::object_t&>()) target[name] = std::move(value);
}

// In every string under `data`.
void hide_private_folders(Json& data);

// ASCII only, so that no text from a model can steer a terminal, and with no private folder.
std::string json_document(Json fields);
// Adds fields at the end of such a document, without reading it again.
void append_fields(std::string& document, Json fields);

}  // namespace modelwhy
