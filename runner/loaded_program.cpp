#include "loaded_program.h"

#include <stdexcept>

namespace runner {
namespace {

template <typename T>
T checked(executorch::runtime::Result<T> result) {
  check(result.error());
  return std::move(result.get());
}

}  // namespace

void check(executorch::runtime::Error error) {
  if (error != executorch::runtime::Error::Ok)
    throw std::runtime_error(executorch::runtime::to_string(error));
}

LoadedProgram::LoadedProgram(Files files) : files_(std::move(files)) {
  namespace extension = executorch::extension;
  std::vector<const executorch::runtime::NamedDataMap*> maps;
  for (size_t i = 1; i < files_.size(); ++i) {
    maps.push_back(
        &data_maps_.emplace_back(checked(extension::FlatTensorDataMap::load(files_[i].get()))));
  }
  if (!maps.empty()) {
    data_.emplace(
        checked(extension::merged_data_map::MergedDataMap::load({maps.data(), maps.size()})));
  }
  program_.emplace(checked(executorch::runtime::Program::load(files_.at(0).get())));
}

executorch::runtime::Method& LoadedProgram::load_method(const std::string& name,
                                                        executorch::runtime::EventTracer* tracer) {
  const auto meta = checked(program_->method_meta(name.c_str()));
  auto& [arenas, spans, planned, memory, method] = methods_.emplace_back();
  for (size_t i = 0; i < meta.num_memory_planned_buffers(); ++i) {
    auto& arena = arenas.emplace_back(checked(meta.memory_planned_buffer_size(i)));
    spans.emplace_back(arena.data(), arena.size());
  }
  planned.emplace(executorch::runtime::Span(spans.data(), spans.size()));
  memory.emplace(&lasting_, &*planned, &temporary_);
  return method.emplace(
      checked(program_->load_method(name.c_str(), &*memory, tracer, data_ ? &*data_ : nullptr)));
}

}  // namespace runner
