#pragma once

#include <executorch/extension/flat_tensor/flat_tensor_data_map.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/named_data_map/merged_data_map.h>
#include <executorch/runtime/executor/program.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "handed_file.h"

namespace runner {

// Throws std::runtime_error with the error's name.
void check(executorch::runtime::Error error);

// Loads as the runtime's Module does, which takes several data files only by their paths.
class LoadedProgram {
 public:
  using Files = std::vector<std::unique_ptr<HandedFile>>;  // the .pte, then its data

  explicit LoadedProgram(Files files);

  // The method lives as long as this object.
  executorch::runtime::Method& load_method(const std::string& name,
                                           executorch::runtime::EventTracer* tracer);

 private:
  struct LoadedMethod {
    std::vector<std::vector<uint8_t>> arenas;
    std::vector<executorch::runtime::Span<uint8_t>> spans;
    std::optional<executorch::runtime::HierarchicalAllocator> planned;
    std::optional<executorch::runtime::MemoryManager> memory;
    std::optional<executorch::runtime::Method> method;
  };

  Files files_;
  std::deque<executorch::extension::FlatTensorDataMap> data_maps_;
  std::optional<executorch::extension::merged_data_map::MergedDataMap> data_;
  std::optional<executorch::runtime::Program> program_;
  executorch::extension::MallocMemoryAllocator lasting_;
  executorch::extension::MallocMemoryAllocator temporary_;
  std::deque<LoadedMethod> methods_;
};

}  // namespace runner
