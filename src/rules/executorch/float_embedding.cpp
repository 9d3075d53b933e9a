#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "rules/executorch/rule.h"

namespace modelwhy::executorch_rules {
namespace {

constexpr double kLeastTableBytes = 1e6;

constexpr Remedy kQuantizeTable{
    "Quantize the table too, link the quantized kernels, and check the accuracy.",
    "from torchao.quantization import IntxWeightOnlyConfig, PerAxis, quantize_\n"
    "config = IntxWeightOnlyConfig(torch.int8, PerAxis(0))\n"
    "quantize_(model, config, lambda layer, _: isinstance(layer, torch.nn.Embedding))\n"
    "# Quantize the layers, export and lower as before. Then:\n"
    "pte = edge.to_executorch(ExecutorchBackendConfig(do_quant_fusion_and_const_prop=True))"};

std::optional<Finding> find_float_embedding(const Context& context) {
  const Graph& graph = context.graph;
  const Dataflow& flow = context.flow;
  std::set<ValueId> tables;
  int64_t quantized_lead = 0;  // how many more parameters of layers are quantized than are not
  for (const Op& op : graph.ops) {
    if (op.inputs.size() < 2) continue;
    const ValueId table = flow.root(op.inputs[0]);
    if (op.type == "embedding" && graph[table].is_constant() && is_float(graph[table].dtype))
      tables.insert(table);
    if (op.kind != Kind::Linear) continue;
    const Value& weight = graph[op.is_xnnpack() ? op.inputs[1] : op.inputs.back()];
    quantized_lead += weight.quantization ? weight.elements() : -weight.elements();
  }
  double bytes = 0;
  double parameters = 0;
  for (const ValueId table : tables) {
    bytes += static_cast<double>(graph[table].bytes());
    parameters += static_cast<double>(graph[table].elements());
  }
  const double share = bytes / static_cast<double>(context.model.file_bytes);
  if (quantized_lead <= 0 || bytes < kLeastTableBytes || share < kHighShare) return {};
  Finding finding{
      .severity = Severity::Low,  // it may be kept in float for accuracy
      .subject = "a float embedding in a quantized model",
      .message = fmt::format("The linear layers are quantized, but float embeddings take {}, {} of "
                             "the file. In 8 bits they would take {}.",
                             format_bytes(bytes), format_share(share), format_bytes(parameters))};
  advise(finding, kQuantizeTable);
  return finding;
}

}  // namespace

const FileRule kFloatEmbedding = {
    {"float-embedding", "ExecuTorch", "A quantized model keeps a large embedding in float.",
     "The XNNPACK quantizer leaves embeddings alone, so in a small language model the table can "
     "outweigh all the quantized layers. This costs disk and memory, and no time in a call.",
     "Quantize the table too, with torchao's `IntxWeightOnlyConfig` on the `nn.Embedding` modules. "
     "Export with `ExecutorchBackendConfig(do_quant_fusion_and_const_prop=True)`, link the "
     "quantized kernels, and check the accuracy.",
     ""},
    find_float_embedding};

}  // namespace modelwhy::executorch_rules
