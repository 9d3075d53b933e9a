// The checks come in the order of backends/vulkan/partitioner/vulkan_partitioner.py.

#include "backends/vulkan/refusal.h"

#include <algorithm>
#include <cmath>

#include "backends/vulkan/nodes.h"
#include "backends/vulkan/support.h"
#include "base/error.h"
#include "ir/ops/kernels.h"

namespace modelwhy::vulkan {
namespace {

constexpr size_t kMostAxes = 4;

PartitionerOptions options_in(const Payload& payload) {
  PartitionerOptions options;
  const auto number = [&](std::string_view key) -> std::optional<int64_t> {
    for (const auto& [name, data] : payload.options) {
      if (name == key && data.size() == 1) return data.read<uint8_t>(0, key);
      if (name == key && data.size() == 4) return data.read<uint32_t>(0, key);
    }
    return {};
  };
  if (number("small_texture_limits").value_or(0) != 0) options.texture_limits = {2048, 2048, 2048};
  for (char axis = 'x'; int64_t & limit : options.texture_limits)
    limit = number(fmt::format("texture_limits_{}", axis++)).value_or(limit);
  options.needs_resizing = number("require_dynamic_shapes").value_or(0) != 0;
  options.skips_bools = number("skip_bool_tensors").value_or(0) != 0;
  options.narrows_64_bits = number("downcast_64_bit").value_or(1) != 0;
  return options;
}

Refusal by_option(std::string_view what, std::string_view option) {
  return {fmt::format("{}, and the export set {}", what, option),
          fmt::format("Leave `{}` out of the partitioner's options.", option)};
}

Refusal of_batch(int64_t batch) {
  return {fmt::format("its batch is {}, and Vulkan convolves only a batch of 1", batch),
          "Export with a batch of 1, and call the model once for each image."};
}

Refusal missing_op(std::string_view kernel) {
  const std::string type = executorch::kernel_type(kernel);
  const bool has_other_form =
      support_for(type + ".out") != nullptr || support_for(type + ".Tensor_out") != nullptr;
  const bool has_scalar = kernel.ends_with(".Scalar_out");
  return {fmt::format("Vulkan has no {}{}", type,
                      !has_other_form ? ""
                      : has_scalar    ? " with a scalar"
                                      : " of this form"),
          std::string(other_form_of(type))};
}

// The checks of one kernel. Each gives an empty reason if it passes.
class OpRules {
 public:
  OpRules(const Graph& graph, const Op& op, const Support& support,
          const PartitionerOptions& options)
      : graph_(graph), op_(op), support_(support), options_(options) {}

  Refusal first_failure() const {
    for (const auto check :
         {&OpRules::dtypes, &OpRules::arguments, &OpRules::traits, &OpRules::extents}) {
      if (Refusal refusal = (this->*check)(); !refusal.reason.empty()) return refusal;
    }
    return {};
  }

 private:
  const Value& input() const { return graph_[op_.inputs.at(0)]; }
  const Attr& argument(size_t place) const { return op_.attrs.at(place); }

  template <typename Predicate>
  bool any_tensor(Predicate holds) const {
    const auto test = [&](ValueId id) { return graph_[id].is_tensor() && holds(graph_[id]); };
    return std::ranges::any_of(op_.inputs, test) || std::ranges::any_of(op_.outputs, test);
  }

  Refusal dtypes() const {
    const auto is_wide = [](const Value& v) {
      return v.dtype == DType::I64 || v.dtype == DType::F64;
    };
    if (!options_.narrows_64_bits && any_tensor(is_wide))
      return by_option("it works on 64-bit numbers", "downcast_64_bit");
    std::vector<ValueId> values = op_.inputs;
    if (op_.kind == Kind::Cast || op_.kind == Kind::Fill) values.push_back(op_.outputs.at(0));
    for (const ValueId id : values) {
      const bool selects = id == op_.input("condition") || id == op_.input("index");
      const DType dtype = graph_[id].dtype;
      if (!graph_[id].is_tensor() || selects || (set_of(dtype) & support_.dtypes) != 0) continue;
      return {
          fmt::format("it works on {}, which Vulkan's {} does not take", name_of(dtype), op_.type),
          (support_.dtypes & kFloats) != 0 ? "Compute these ops in float32 or float16." : ""};
    }
    return {};
  }

  // In ascending order. None means all.
  Ints reduced_axes() const {
    const auto rank = std::ssize(input().shape);
    const Attr& given = op_.attr("dim");
    Ints axes = given.is_number() ? Ints{given.as_int()} : given.as_ints();
    for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
    std::ranges::sort(axes);
    return axes;
  }

  bool reduces_rows() const {
    const Ints axes = reduced_axes();
    const Ints& result = graph_[op_.outputs.at(0)].shape;
    if (axes.empty()) return input().rank() == 1;
    const bool gives_one_row = input().rank() == 2 && !result.empty() &&
                               element_count(result) == result.back() && op_.type != "argmax" &&
                               op_.type != "argmin";
    return gives_one_row || axes == Ints{std::ssize(input().shape) - 1};
  }

  Refusal reduction() const {
    const auto because = [](const char* reason) {
      return Refusal{reason,
                     "Move the axes that are reduced to the end, flatten them into one, "
                     "and reduce over that."};
    };
    if (reduces_rows()) return {};
    if (op_.type.starts_with("arg")) return because("it is not over the last axis");
    const Ints axes = reduced_axes();
    if (axes.empty()) return because("it is over the whole tensor");
    if (axes.size() > 2) return because("it is over more than two axes");
    if (input().rank() == kMostAxes &&
        (axes[0] == 0 || (axes[0] == 1 && input().logical_shape()[0] != 1)))
      return because("it is over the batch, or over the channels of a batch above 1");
    if (op_.type != "any" && op_.integer("keepdim") == 0)
      return {"it drops the axes that it reduces", "Pass `keepdim=True`, and squeeze afterwards."};
    return {};
  }

  Refusal indexing() const {
    const std::vector<Attr>& indices = op_.attr("indices").items;
    const bool is_simple = std::ranges::count(indices, Attr::Type::Input, &Attr::type) == 1 &&
                           graph_[op_.inputs.back()].rank() == 1;
    if (is_simple) return {};
    return {"it has several indices, or one with several axes",
            "Index with one flat tensor, and reshape the result."};
  }

  Refusal scalars() const {
    const Attr* scalar = op_.find(op_.kind == Kind::Fill ? "value" : "other");
    if (op_.type == "pow") scalar = op_.find("exponent");
    const bool takes_scalar = op_.kind == Kind::Fill || op_.name.ends_with("Scalar_out");
    if (scalar == nullptr || !takes_scalar) return {};
    if (!scalar->is_number()) return {"its scalar is known only at run time"};
    const DType dtype = graph_[op_.kind == Kind::Fill ? op_.outputs.at(0) : op_.inputs.at(0)].dtype;
    const double number = scalar->as_number();
    if (std::isnan(number) ||
        (set_of(dtype) == kInts && (number < INT32_MIN || number > INT32_MAX)))
      return {"its scalar is NaN, or an integer of more than 32 bits"};
    return {};
  }

  Refusal arguments() const {
    constexpr int64_t kMostTableEntries = int64_t{128} << 20;
    const auto when = [](bool refused, const char* reason, const char* remedy = "") {
      return refused ? Refusal{reason, remedy} : Refusal{};
    };
    if (op_.kind == Kind::Reduce) return reduction();
    if (op_.type == "index") return indexing();
    if (op_.kind == Kind::Convolution) {
      if (input().rank() == kMostAxes && input().logical_shape()[0] != 1)
        return of_batch(input().logical_shape()[0]);
      return when(input().rank() == 3 && op_.integer("transposed") != 0,
                  "it is a transposed 1-D convolution",
                  "Use `conv_transpose2d`, with an added axis of size 1.");
    }
    if (op_.type == "_native_batch_norm_legit_no_training")
      return when(input().rank() != kMostAxes, "its input does not have 4 axes",
                  "Use `BatchNorm2d`, with an added axis of size 1.");
    if (op_.type == "grid_sampler_2d")
      return when(argument(2).as_int() != 0 || argument(3).as_int() > 1,
                  "it is not bilinear, or it pads by reflection");
    if (op_.type.starts_with("embedding"))
      return when(input().elements() > kMostTableEntries, "its table has more than 2^27 entries");
    if (op_.type == "constant_pad_nd")
      return when(std::ranges::count(op_.attr("pad").items, Attr::Type::Input, &Attr::type) > 0,
                  "its padding is known only at run time");
    if (op_.type == "copy")
      return when(!input().same_type(graph_[op_.inputs.at(1)]), "it broadcasts or converts");
    return scalars();
  }

  Refusal traits() const {
    if ((support_.traits & kAnyRank) == 0 &&
        any_tensor([](const Value& v) { return v.rank() > kMostAxes; }))
      return {"it has a tensor of more than 4 axes",
              op_.kind == Kind::Convolution
                  ? ""
                  : "Flatten the leading axes into one around these ops."};
    if (options_.needs_resizing && (support_.traits & kFixedShape) != 0)
      return by_option("its shader takes only fixed shapes", "require_dynamic_shapes");
    if (options_.skips_bools && any_tensor([](const Value& v) { return v.dtype == DType::Bool; }))
      return by_option("it has a bool tensor", "skip_bool_tensors");
    return {};
  }

  // `packed` counts from the last axis. A texture has 4 numbers to a point, and the batch in depth.
  bool fits_texture(const Value& value, size_t packed) const {
    if (value.rank() > kMostAxes) return false;
    const Ints shape = left_padded(value.logical_shape(), kMostAxes, 1);
    Ints extents = {shape[3], shape[2], shape[1]};
    extents[packed] = (extents[packed] + 3) / 4;
    extents[2] *= shape[0];
    return std::ranges::equal(extents, options_.texture_limits, std::less_equal());
  }

  // The axes that the op's shaders can pack; none if it can work on a buffer, which has no limits.
  std::vector<size_t> packed_axes() const {
    if (op_.kind == Kind::Reduce && !reduces_rows()) {
      std::vector<size_t> axes = {0, 1, 2};
      const Ints reduced = reduced_axes();
      if (reduced.size() < 2) return axes;
      for (const int64_t axis : reduced) std::erase(axes, input().rank() - 1 - axis);
      return {axes.at(0)};
    }
    if (op_.kind == Kind::Convolution && input().rank() == 3) {
      const Ints& filter = graph_[op_.input("weight")].shape;
      const bool is_depthwise = filter[1] == 1 && filter[0] == op_.integer("groups");
      if (filter[2] == 1 || is_depthwise) return {1};
    }
    return (support_.traits & kNeedsTexture) != 0 ? std::vector<size_t>{2} : std::vector<size_t>();
  }

  Refusal extents() const {
    const std::vector<size_t> axes = packed_axes();
    if (axes.empty()) return {};
    std::vector<ValueId> values = {op_.inputs.at(0), op_.outputs.at(0)};
    if (op_.type == "index_select") values.push_back(op_.inputs.back());
    for (const ValueId id : values) {
      const Value& value = graph_[id];
      if (std::ranges::any_of(axes, [&](size_t axis) { return fits_texture(value, axis); }))
        continue;
      const auto [width, height, depth] = options_.texture_limits;
      return {fmt::format("it needs a texture, and {} does not fit one of {} x {} x {}",
                          describe(value.dtype, value.logical_shape()), width, height, depth),
              value.rank() > kMostAxes
                  ? "Flatten the leading axes into one around these ops."
                  : "Work on smaller pieces, or raise the partitioner's option `texture_limits` "
                    "if the GPU allows it."};
    }
    return {};
  }

  const Graph& graph_;
  const Op& op_;
  const Support& support_;
  const PartitionerOptions& options_;
};

// Little is left in a node of the op that it was.
Refusal of_xnnpack_node(const Graph& graph, const Op& op) {
  if (op.kind == Kind::Convolution && graph[op.inputs.at(0)].rank() == kMostAxes &&
      graph[op.inputs[0]].shape[0] != 1)
    return of_batch(graph[op.inputs[0]].shape[0]);
  const OpDef* kernel = executorch::find_kernel_of_node(op.function());
  if (kernel != nullptr && support_for(kernel->name) == nullptr) return missing_op(kernel->name);
  return {"Vulkan refused it, or XNNPACK was asked first"};
}

}  // namespace

Refusals::Refusals(const Graph& graph, const Dataflow& flow) : graph_(graph), flow_(flow) {
  const auto call = std::ranges::find_if(
      graph.ops, [](const Op& op) { return op.backend == kDevice && op.payload != nullptr; });
  apply_ = call != graph.ops.end();
  if (apply_) options_ = options_in(*call->payload);
}

Refusal Refusals::by_rule(const Op& op) const {
  if (op.type == "copy_")
    return {"it writes back a mutable buffer that the CPU holds",
            std::string(other_form_of("index_put"))};
  const Support* support = support_for(op.name);
  if (support == nullptr) return missing_op(op.name);
  if (op.kind == Kind::Transpose && !op.outputs.empty() && flow_.has_one_use(op.outputs[0])) {
    const Op& user = graph_.ops[flow_.consumers(op.outputs[0])[0]];
    if (user.is_kernel() && (user.type == "mm" || user.type == "addmm") && !could_take(user))
      return {"it belongs to a matmul that Vulkan refused"};
  }
  try {
    return OpRules(graph_, op, *support, options_).first_failure();
  } catch (const Error&) {
    return {"one of its arguments is not a plain number"};
  } catch (const std::out_of_range&) {
    return {"its arguments are not those of Vulkan's op"};
  }
}

Refusal Refusals::of(const Op& op) const {
  if (op.is_xnnpack()) return of_xnnpack_node(graph_, op);
  Refusal refusal = by_rule(op);
  if (!refusal.reason.empty()) return refusal;
  return {"Vulkan could take it, but was not given it",
          "Export with ExecuTorch 1.6 or later, and without the partitioner's blocklists and "
          "allowlists."};
}

}  // namespace modelwhy::vulkan
