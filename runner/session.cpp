#include "session.h"

#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/core/error.h>

#include <chrono>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace runner {
namespace {

namespace et = executorch::runtime;
using executorch::aten::ScalarType;
using executorch::extension::make_tensor_ptr;
using executorch::extension::Module;
using nlohmann::json;
using Clock = std::chrono::steady_clock;

constexpr size_t kSpareBytes = 64;  // XNNPACK reads a little past the end of a tensor

void check(et::Error error) {
  if (error != et::Error::Ok) throw std::runtime_error(et::to_string(error));
}

double ms_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void set_weight_cache(bool enabled) {
  et::BackendOptions<1> options;
  check(options.set_option("weight_cache_enabled", enabled));
  check(et::set_option("XnnpackBackend", options.view()));
}

}  // namespace

Session::Session(const json& request) : method_(request.at("method")) {
  std::unique_ptr<executorch::etdump::ETDumpGen> tracer;
  if (request.at("trace")) tracer = std::make_unique<executorch::etdump::ETDumpGen>();
  tracer_ = tracer.get();
  set_weight_cache(request.at("weight_cache"));
  const auto mode = request.at("map") ? Module::LoadMode::Mmap : Module::LoadMode::File;
  const auto start = Clock::now();
  module_ = std::make_unique<Module>(request.at("model").get<std::string>(),
                                     request.at("data").get<std::vector<std::string>>(), mode,
                                     std::move(tracer));
  check(module_->load_method(method_));
  load_ms_ = ms_since(start);
  make_output_memory();
}

void Session::make_output_memory() {
  const auto meta = module_->method_meta(method_);
  check(meta.error());
  for (size_t i = 0; i < meta->num_outputs(); ++i) {
    if (meta->output_tag(i).get() != et::Tag::Tensor) continue;
    const auto info = meta->output_tensor_meta(i);
    check(info.error());
    if (info->is_memory_planned()) continue;
    const size_t size = info->nbytes() + kSpareBytes;
    output_memory_[i] =
        make_tensor_ptr({static_cast<int>(size)}, std::vector<uint8_t>(size), ScalarType::Byte);
  }
}

void Session::set_inputs(const json& descriptions, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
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
      const std::streamsize size = input.at("bytes");
      auto data = std::make_shared<std::vector<char>>(size + kSpareBytes);
      if (!file.read(data->data(), size)) throw std::runtime_error("cannot read " + path);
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
  for (const auto& [index, memory] : output_memory_)
    (void)module_->set_output(method_, memory, index);
  const auto start = Clock::now();
  auto result = module_->execute(method_, inputs_);
  const double ms = ms_since(start);
  check(result.error());
  outputs_ = std::move(result.get());
  return ms;
}

json Session::save_outputs(const std::string& path) const {
  std::ofstream file(path, std::ios::binary);
  json descriptions = json::array();
  for (const et::EValue& output : outputs_) {
    json& entry = descriptions.emplace_back();
    if (output.isBool()) entry = output.toBool();
    if (output.isInt()) entry = output.toInt();
    if (output.isDouble()) entry = output.toDouble();
    if (output.isString()) entry = std::string(output.toString());
    if (!output.isTensor()) continue;
    const auto& tensor = output.toTensor();
    file.write(tensor.const_data_ptr<char>(), static_cast<std::streamsize>(tensor.nbytes()));
    entry = {{"type", static_cast<int>(tensor.scalar_type())},
             {"sizes", std::vector(tensor.sizes().begin(), tensor.sizes().end())},
             {"dim_order", std::vector(tensor.dim_order().begin(), tensor.dim_order().end())},
             {"bytes", tensor.nbytes()}};
  }
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
  return descriptions;
}

void Session::save_trace(const std::string& path) {
  if (tracer_ == nullptr) throw std::runtime_error("the model was loaded without a tracer");
  const auto dump = tracer_->get_etdump_data();
  const std::unique_ptr<void, decltype(&std::free)> owner(dump.buf, std::free);
  std::ofstream file(path, std::ios::binary);
  file.write(static_cast<const char*>(dump.buf), static_cast<std::streamsize>(dump.size));
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace runner
