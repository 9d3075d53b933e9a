#pragma once

#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/tensor/tensor_ptr.h>

#include <deque>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <vector>

#include "loaded_program.h"

namespace runner {

using Pieces = std::vector<std::span<const char>>;

// One method of one model, loaded on the stock runtime. Failures throw std::runtime_error.
class Session {
 public:
  Session(const nlohmann::json& request, LoadedProgram::Files files);

  double load_ms() const { return load_ms_; }
  void set_inputs(const nlohmann::json& descriptions, Channel& channel);
  // Returns the call's milliseconds.
  double call();
  // The bytes that these two give last until the session's next use.
  nlohmann::json outputs(Pieces& bytes) const;
  std::span<const char> trace();

 private:
  void make_output_memory();

  std::unique_ptr<executorch::etdump::ETDumpGen> tracer_;
  std::vector<char> trace_;
  std::optional<LoadedProgram> program_;
  executorch::runtime::Method* method_ = nullptr;
  double load_ms_ = 0;
  std::vector<executorch::extension::TensorPtr> input_tensors_;
  std::map<size_t, std::vector<char>> output_memory_;  // of the unplanned outputs
  std::deque<std::string> texts_;  // string inputs, and the views that the runtime takes of them
  std::deque<executorch::aten::ArrayRef<char>> text_views_;
  std::vector<executorch::runtime::EValue> inputs_;
  std::vector<executorch::runtime::EValue> outputs_;
};

}  // namespace runner
