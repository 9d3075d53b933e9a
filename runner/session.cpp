#include "session.h"

#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/core/error.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace runner {
namespace {

namespace et = executorch::runtime;
using executorch::aten::ScalarType;
using executorch::extension::make_tensor_ptr;
using nlohmann::json;
using Clock = std::chrono::steady_clock;

constexpr size_t kSpareBytes = 64;  // XNNPACK reads a little past the end of a tensor

double ms_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void set_weight_cache(bool enabled) {
  et::BackendOptions<1> options;
  check(options.set_option("weight_cache_enabled", enabled));
  check(et::set_option("XnnpackBackend", options.view()));
}

}  // namespace

Session::Session(const json& request, LoadedProgram::Files files) {
  if (request.at("trace")) tracer_ = std::make_unique<executorch::etdump::ETDumpGen>();
  set_weight_cache(request.at("weight_cache"));
  const auto start = Clock::now();
  program_.emplace(std::move(files));
  for (const json& other : request.at("other_methods")) program_->load_method(other, nullptr);
  method_ = &program_->load_method(request.at("method"), tracer_.get());
  load_ms_ = ms_since(start);
  make_output_memory();
}

void Session::make_output_memory() {
  const et::MethodMeta meta = method_->method_meta();
  for (size_t i = 0; i < meta.num_outputs(); ++i) {
    if (meta.output_tag(i).get() != et::Tag::Tensor) continue;
    const auto info = meta.output_tensor_meta(i);
    check(info.error());
    if (!info->is_memory_planned()) output_memory_[i].resize(info->nbytes() + kSpareBytes);
  }
}

void Session::set_inputs(const json& descriptions, Channel& channel) {
  outputs_.clear();  // one may be an input
  inputs_.clear();
  input_tensors_.clear();
  for (const json& input : descriptions) {
    if (input.is_boolean()) {
      inputs_.emplace_back(input.get<bool>());
    } else if (input.is_number_integer()) {
      inputs_.emplace_back(input.get<int64_t>());
    } else if (input.is_number()) {
      inputs_.emplace_back(input.get<double>());
    } else if (input.is_object()) {
      const size_t size = input.at("bytes");
      auto data = std::make_shared<std::vector<char>>(size + kSpareBytes);
      channel.take_bytes({data->data(), size});
      input_tensors_.push_back(
          make_tensor_ptr(input.at("sizes").get<std::vector<int>>(), data->data(),
                          input.at("dim_order").get<std::vector<uint8_t>>(), {},
                          static_cast<ScalarType>(input.at("type").get<int>()),
                          executorch::aten::Device(executorch::aten::DeviceType::CPU),
                          executorch::aten::TensorShapeDynamism::DYNAMIC_BOUND, [data](void*) {}));
      inputs_.emplace_back(*input_tensors_.back());
    } else if (input.is_string()) {
      texts_.push_back(input.get<std::string>());
      text_views_.emplace_back(texts_.back().data(), texts_.back().size());
      inputs_.emplace_back(&text_views_.back());
    } else {
      inputs_.emplace_back();
    }
  }
}

double Session::call() {
  // Before each call, as the Python runtime does. A constant output refuses the memory.
  for (auto& [index, memory] : output_memory_)
    (void)method_->set_output_data_ptr(memory.data(), memory.size(), index);
  outputs_.clear();
  const auto start = Clock::now();
  for (size_t i = 0; i < inputs_.size(); ++i) check(method_->set_input(inputs_[i], i));
  check(method_->execute());
  outputs_.resize(method_->outputs_size());
  check(method_->get_outputs(outputs_.data(), outputs_.size()));
  return ms_since(start);
}

json Session::outputs(Pieces& bytes) const {
  json descriptions = json::array();
  for (const et::EValue& output : outputs_) {
    json& entry = descriptions.emplace_back();
    if (output.isBool()) entry = output.toBool();
    if (output.isInt()) entry = output.toInt();
    if (output.isDouble()) entry = output.toDouble();
    if (output.isString()) entry = std::string(output.toString());
    if (!output.isTensor()) continue;
    const auto& tensor = output.toTensor();
    bytes.emplace_back(tensor.const_data_ptr<char>(), tensor.nbytes());
    entry = {{"type", static_cast<int>(tensor.scalar_type())},
             {"sizes", std::vector(tensor.sizes().begin(), tensor.sizes().end())},
             {"dim_order", std::vector(tensor.dim_order().begin(), tensor.dim_order().end())},
             {"bytes", tensor.nbytes()}};
  }
  return descriptions;
}

std::span<const char> Session::trace() {
  if (tracer_ == nullptr) throw std::runtime_error("the model was loaded without a tracer");
  const auto dump = tracer_->get_etdump_data();
  const std::unique_ptr<void, decltype(&std::free)> owner(dump.buf, std::free);
  const auto* first = static_cast<const char*>(dump.buf);
  trace_.assign(first, first + dump.size);
  return trace_;
}

}  // namespace runner
