#pragma once

#include "profile/recording.h"

namespace modelwhy::executorch {

bool is_inspector_table(std::string_view text);
Recording read_inspector_table(std::string_view text);

}  // namespace modelwhy::executorch
