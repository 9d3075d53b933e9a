#pragma once

#include <algorithm>

#include "base/limits.h"
#include "coreml/read/json.h"
#include "traces/evidence_file.h"

namespace modelwhy {

// nlohmann parses any depth, but recurses to copy, compare or print a value.
inline void require_shallow_json(std::string_view text) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') is_quoted = !is_quoted;
    if (c == '\\') ++i;
    if (is_quoted) continue;
    if (c == ']' || c == '}') depth = std::max(depth - 1, 0);
    if ((c == '[' || c == '{') && ++depth > kDeepestNesting)
      fail("nests its values more than {} deep", kDeepestNesting);
  }
}

template <typename Reader>
auto read_shallow_json(std::string_view text, Reader&& reader) {
  require_shallow_json(text);
  return coreml::read_json(text, std::forward<Reader>(reader));
}

// nlohmann would cast any other number, whatever its size or sign.
inline uint64_t count_in(const coreml::Json& number, double most = kLargestAmount) {
  if (!number.is_number_unsigned() || number.get<double>() > most)
    fail("{} cannot be a count", number.is_number() ? number.dump() : number.type_name());
  return number;
}

}  // namespace modelwhy
