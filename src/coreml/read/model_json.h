#pragma once

#include <string>

#include "coreml/read/folder.h"
#include "coreml/read/json.h"

// The JSON files of a model, which come from strangers as the model does.
namespace modelwhy::coreml {

// Fails if the value that `text` begins with is nested too deeply, or has too many parts.
void require_modest_json(std::string_view text);
// The bytes of a JSON file that is within those limits.
Bytes json_file(const Folder& folder, const std::string& path);

// nlohmann would cast a fraction to an integer, whatever its size.
int64_t integer_in(const Json& number);
// Within the range of int32.
int integer_at(const Json& object, const char* key, int fallback);

}  // namespace modelwhy::coreml
