#pragma once

#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr.h>

#include <deque>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace runner {

// One method of one model, loaded on the stock runtime. Failures throw std::runtime_error.
class Session {
 public:
  explicit Session(const nlohmann::json& request);

  double load_ms() const { return load_ms_; }
  void set_inputs(const nlohmann::json& descriptions, const std::string& path);
  // Returns the call's milliseconds.
  double call();
  nlohmann::json save_outputs(const std::string& path) const;
  void save_trace(const std::string& path);

 private:
  void make_output_memory();

  std::string method_;
  executorch::etdump::ETDumpGen* tracer_ = nullptr;  // owned by the module
  std::unique_ptr<executorch::extension::Module> module_;
  double load_ms_ = 0;
  std::vector<executorch::extension::TensorPtr> input_tensors_;
  std::map<size_t, executorch::extension::TensorPtr> output_memory_;  // of the unplanned outputs
  std::deque<std::string> texts_;  // string inputs, and the views that the runtime takes of them
  std::deque<executorch::aten::ArrayRef<char>> text_views_;
  std::vector<executorch::runtime::EValue> inputs_;
  std::vector<executorch::runtime::EValue> outputs_;
};

}  // namespace runner
