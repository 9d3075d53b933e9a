#pragma once

#include "formats/coreml/read/model_json.h"
#include "traces/evidence_file.h"

namespace modelwhy {

// Evidence may hold any number of values, since a saved profile must open whole.
template <typename Reader>
auto read_shallow_json(std::string_view text, Reader&& reader) {
  coreml::require_modest_json(text, UINT64_MAX);
  return coreml::read_json(text, std::forward<Reader>(reader));
}

// nlohmann would cast any other number, whatever its size or sign.
inline uint64_t count_in(const coreml::Json& number, double most = kLargestAmount) {
  if (!number.is_number_unsigned() || number.get<double>() > most)
    fail("{} cannot be a count", number.is_number() ? number.dump() : number.type_name());
  return number;
}

}  // namespace modelwhy
