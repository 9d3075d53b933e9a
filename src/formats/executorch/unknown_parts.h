#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string>

namespace modelwhy::executorch {

// Names the first field, union member or enum value under `table` that its schema `type` lacks, as
// in "field 10 of Program.execution_plan", or gives "". The buffer must have been verified.
std::string unknown_part(const void* table, const flatbuffers::TypeTable& type,
                         std::string_view name);

template <typename Root>
std::string unknown_part(const Root& root, std::string_view name) {
  return unknown_part(&root, *Root::MiniReflectTypeTable(), name);
}

}  // namespace modelwhy::executorch
