#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace modelwhy::executorch {

// Whether one of the file's segments is just `data`.
bool has_segment(const Bytes& file, const Bytes& data);

// The .pte, in pieces, with new contents for each segment whose contents are a key of
// `replacements`. Of the program, only the table of segments changes.
std::vector<Bytes> with_segments_replaced(const Bytes& file,
                                          const std::map<std::string_view, Bytes>& replacements);

}  // namespace modelwhy::executorch
