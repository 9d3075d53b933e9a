#include "cost/coreml/support.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/divide.h"
#include "formats/coreml/read/axes.h"

namespace modelwhy::coreml {
namespace {

// A type that was never recorded is taken to fare as most of its family did.
bool is_refused_type(const std::string& type, Device device, const Chip& chip) {
  if (chip.seen.contains(type)) return chip.refused[device].contains(type);
  const Family family = family_of(type);
  if (family == Family::Control) return true;
  if (family == Family::Unknown || device == Device::Gpu) return false;
  int votes = 0;
  for (const std::string& other : chip.seen) {
    if (family_of(other) == family) votes += chip.refused[device].contains(other) ? 1 : -1;
  }
  return votes > 0;
}

Refusal by_type(const Node& node, const Stage& /*stage*/, const Chip& chip) {
  return chip.refused[Device::Ane].contains(node.type()) ? Refusal{Cause::OpType, node.type()}
                                                         : Refusal{};
}

Refusal by_family(const Node& node, const Stage& /*stage*/, const Chip& chip) {
  if (!is_refused_type(node.type(), Device::Ane, chip)) return {};
  return {Cause::OpType, node.type() + ", to judge by ops like it"};
}

// A network's tensors have no types, but its indices are integers all the same.
Refusal by_network_indices(const Node& node, const Stage& stage, const Chip& /*chip*/) {
  const Family family = node.family();
  const bool has_indices = family == Family::ArgReduce || family == Family::Sort ||
                           family == Family::Gather || node.type() == "crop_resize";
  if (stage.form != Form::Network || !has_indices) return {};
  return {Cause::Integers, "int32 indices"};
}

Refusal by_dtype(const Node& node, const Stage& stage, const Chip& chip) {
  if (stage.form != Form::Program) return {};
  std::vector<const Value*> values = node.activations();
  for (const char* name : {"indices", "box_indices"}) {
    if (node.op().input(name) != kNoValue) values.push_back(&node.tensor(name));
  }
  const auto has = [&](DType dtype) {
    return std::ranges::count(values, dtype, &Value::dtype) > 0;
  };
  if (has(DType::F32) && (node.family() != Family::Cast || chip.refuses_fp32_casts))
    return {Cause::Fp32, "fp32 tensors"};
  if (has(DType::I32)) {
    const bool only_steers = (node.family() == Family::Reshape || node.family() == Family::Move) &&
                             is_float(node.output().dtype);
    return {Cause::Integers, only_steers ? "int32 sizes or positions that are computed at run time"
                                         : "int32 tensors"};
  }
  if (node.type() == "gather" && node.is_computed("indices"))
    return {Cause::Integers, "gather indices that are computed at run time"};
  return {};
}

Refusal by_size(const Node& node, const Stage& /*stage*/, const Chip& chip) {
  for (const Value* value : node.operands_and_outputs()) {
    if (!value->sizing.sized || value->rank() == 0) continue;
    const int64_t longest = std::ranges::max(value->shape);
    if (longest > chip.limits.axis) {
      return {Cause::AxisSize,
              fmt::format("an axis of {} (the limit is {})", longest, chip.limits.axis)};
    }
    if (value->shape.back() > chip.limits.width) {
      return {Cause::AxisSize, fmt::format("a width of {} (the limit is {})", value->shape.back(),
                                           chip.limits.width)};
    }
    if (std::ssize(value->shape) > chip.limits.rank) {
      return {Cause::AxisSize,
              fmt::format("{} axes (the limit is {})", value->rank(), chip.limits.rank)};
    }
  }
  return {};
}

Refusal by_conv_kernel(const Node& node, const Stage& /*stage*/, const Chip& chip) {
  const AneLimits& most = chip.limits;
  if (!breaks_kernel_limits(node, most)) return {};
  return {Cause::Window,
          fmt::format(
              "a convolution kernel of {0} (the limits are {1} wide and {2} high, or {3}x{3})",
              format_shape(node.kernel()), most.conv_width, most.conv_height, most.conv_square)};
}

Refusal by_pool_window(const Node& node, const Stage& stage, const Chip& chip) {
  if (node.family() != Family::Pool) return {};
  const AneLimits& most = chip.limits;
  const int64_t width = node.kernel().back();
  if (node.type() == "max_pool" && width > most.max_pool_width &&
      width != most.max_pool_other_width) {
    return {Cause::Window,
            fmt::format("a max pool {} wide (the limit is {})", width, most.max_pool_width)};
  }
  if (node.type() == "avg_pool" && stage.form == Form::Network && width > most.network_avg_pool) {
    return {Cause::Window,
            fmt::format("an average pool {} wide in a NeuralNetwork (reported from {})", width,
                        most.network_avg_pool + 1)};
  }
  return {};
}

Refusal by_inner_size(const Node& node, const Stage& /*stage*/, const Chip& chip) {
  if (node.type() != "matmul" || inner_size(node) <= static_cast<double>(chip.limits.matmul_inner))
    return {};
  return {Cause::InnerSize, fmt::format("a matmul over {} elements (the limit is {})",
                                        inner_size(node), chip.limits.matmul_inner)};
}

Refusal by_block_scales(const Node& node, const Stage& /*stage*/, const Chip& /*chip*/) {
  if (!is_contraction(node.family()) || std::ranges::none_of(node.inputs(), [](const Value* input) {
        return input->marks.has_block_scales;
      }))
    return {};
  return {Cause::BlockScales, "weights with several scales to an output channel"};
}

Refusal by_range(const Node& /*node*/, const Stage& stage, const Chip& /*chip*/) {
  const auto has_moved = [](const Input& input) {
    return input.is_ranged() && input.shape != input.default_shape;
  };
  if (std::ranges::none_of(stage.inputs, has_moved)) return {};
  return {Cause::Shape,
          "a ranged input away from its default shape, unless loaded with the reshape hint"};
}

}  // namespace

Refusal ane_refusal(const Node& node, const Stage& stage, const Chip& chip) {
  for (const auto rule : {by_type, by_dtype, by_network_indices, by_family, by_size, by_conv_kernel,
                          by_pool_window, by_inner_size, by_block_scales, by_range}) {
    const std::optional<Refusal> refusal = if_known([&] { return rule(node, stage, chip); });
    if (refusal && *refusal) return *refusal;
  }
  return {};
}

bool gpu_supports(const Node& node, const Chip& chip) {
  return !is_refused_type(node.type(), Device::Gpu, chip);
}

bool breaks_kernel_limits(const Node& node, const AneLimits& most) {
  if (node.family() != Family::Conv) return false;
  const Ints kernel = joined({1}, folded_kernel(node));
  const int64_t width = kernel.back();
  const int64_t height = kernel[kernel.size() - 2];
  return (width > most.conv_width || height > most.conv_height) &&
         (width != height || width > most.conv_square);
}

Ints folded_kernel(const Node& node) {
  Ints kernel = node.kernel();
  const Ints strides = node.strides();
  for (size_t i = 0; i < kernel.size(); ++i)
    kernel[i] = divide_up(kernel[i], std::max<int64_t>(strides[i], 1));
  return kernel;
}

}  // namespace modelwhy::coreml
