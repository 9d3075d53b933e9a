#include "formats/executorch/packed_names.h"

#include <fmt/ranges.h>

#include "base/sha256.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

constexpr std::string_view kPackingMark = "_packed_";

std::string number_format(const Value& value) {
  if (!value.quantization) return std::string(name_of(value.dtype));
  const Quantization& q = *value.quantization;
  return fmt::format("{} {} {} {} {} {} {}", name_of(value.dtype), static_cast<int>(q.scheme),
                     q.scale, q.zero_point, q.axis, q.block_size,
                     q.scales_key.empty() ? sha256_hex(q.scales) : q.scales_key);
}

}  // namespace

bool packs_weights(const Graph& graph, const Op& op) {
  return op.is_xnnpack() && op.inputs.size() > 1 && is_packed_at_load(graph, op, 1);
}

std::string stored_name(const Value& constant) {
  if (constant.storage == Storage::External) return constant.key;
  return constant.key.empty() ? sha256_hex(constant.data)
                              : constant.key.substr(0, constant.key.find(kPackingMark));
}

// Quantized layers fold the zero point of their input, and the scales of their input and result,
// into the packed bias and scales. The window chooses the kernel, and so the layout.
std::string packing_of(const Graph& graph, const Op& layer) {
  const Value& filter = graph[layer.inputs.at(1)];
  std::string text = fmt::format("{} [{}] {}; {}; {}", layer.type, fmt::join(filter.shape, ","),
                                 number_format(filter), number_format(graph[layer.inputs[0]]),
                                 number_format(graph[layer.outputs.at(0)]));
  if (layer.inputs.size() > 2) {
    const Value& bias = graph[layer.inputs[2]];
    text += fmt::format("; {} {}", stored_name(bias), number_format(bias));
  }
  std::map<std::string_view, int64_t> settings;  // an absent one is zero
  for (const Attr& attr : layer.attrs) {
    if (attr.type == Attr::Type::Int && attr.integer != 0) settings[attr.name] = attr.integer;
  }
  return fmt::format("{}; {}", text, settings);
}

std::string packed_name(const Graph& graph, const Op& layer) {
  constexpr size_t kDigits = 16;
  const std::string packing = packing_of(graph, layer);
  return fmt::format("{}{}{}", stored_name(graph[layer.inputs.at(1)]), kPackingMark,
                     sha256_hex(Bytes::copy(packing.data(), packing.size())).substr(0, kDigits));
}

}  // namespace modelwhy::executorch
