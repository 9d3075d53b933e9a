#pragma once

#include <string>

#include "formats/coreml/read/folder.h"
#include "formats/coreml/read/json.h"

// The JSON files of a model, which come from strangers as the model does.
namespace modelwhy::coreml {

// A compiled layer has some 20 values in 500 bytes, and a large network 2,000 layers.
constexpr uint64_t kMostJsonValues = 8'000'000;

// Fails if the value that `text` begins with has too many parts, or is nested too deeply: nlohmann
// parses any depth, but recurses to copy, compare or print a value.
void require_modest_json(std::string_view text, uint64_t most_values = kMostJsonValues);
// The bytes of a JSON file that is within those limits.
Bytes json_file(const Folder& folder, const std::string& path);

// nlohmann would cast a fraction to an integer, whatever its size.
int64_t integer_in(const Json& number);
// Within the range of int32.
int integer_at(const Json& object, const char* key, int fallback);

}  // namespace modelwhy::coreml
