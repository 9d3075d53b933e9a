#pragma once

#include <string>

#include "base/bytes.h"

namespace modelwhy {

std::string sha256_hex(const Bytes& bytes);

}  // namespace modelwhy
