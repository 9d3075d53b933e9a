#include <set>

#include "backends/vulkan/nodes.h"
#include "formats/coreml/payload.h"
#include "formats/coreml/read/json.h"
#include "formats/executorch/container.h"
#include "size/formats.h"

namespace modelwhy::size {
namespace {

void label_coreml_folder(Ledger& ledger, const Bytes& payload) {
  const coreml::FlatFolder folder = coreml::parts_of_flat_folder(payload);
  label_coreml(ledger, folder.files);
  ledger.label(folder.index, PartKind::Metadata, "metadata");
}

// Removes from `named_data` the folder that the payload only names.
void label_coreml_call(Ledger& ledger, const Bytes& payload, executorch::NamedData& named_data) {
  const std::optional<std::string> key = coreml::key_referred_to(payload);
  if (!key) return label_coreml_folder(ledger, payload);
  ledger.label(payload, PartKind::Metadata, "metadata");
  if (const auto entry = named_data.extract(*key)) label_coreml_folder(ledger, entry.mapped());
}

}  // namespace

void label_pte(Ledger& ledger, const Model& model, const Bytes& file,
               const std::vector<Bytes>& data_files) {
  for (Weight& weight : weights_of(model)) ledger.add_weight(std::move(weight));
  for (const Graph& graph : model.methods) {
    for (const Value& value : graph.values) {
      if (value.storage == Storage::State)
        ledger.label(value.data, PartKind::Weights, "initial state");
      if (value.quantization)
        ledger.label(value.quantization->scales, PartKind::Weights, "weight scales");
    }
  }

  executorch::NamedData named_data = model.named_data;
  std::set<const uint8_t*> seen;
  for (const Graph& graph : model.methods) {
    for (const Op& op : graph.ops) {
      if (!op.payload || !seen.insert(op.payload->data.data()).second) continue;
      const Bytes& payload = op.payload->data;
      if (op.is_xnnpack()) {
        ledger.label(payload, PartKind::Graph, "XNNPACK graphs");
      } else if (vulkan::is_in_call(op)) {
        ledger.label(payload, PartKind::Graph, "Vulkan graphs");
      } else if (coreml::is_coreml_call(op)) {
        within(fmt::format("the Core ML call at instruction {}", op.instruction), [&] {
          coreml::reading_json([&] { label_coreml_call(ledger, payload, named_data); });
        });
      } else {
        ledger.label(payload, PartKind::Delegate, op.backend + " payloads");
      }
    }
  }
  for (const auto& [key, data] : named_data) ledger.label(data, PartKind::Delegate, "named data");
  ledger.label(executorch::flatbuffer_of(file), PartKind::Graph, "graph");

  for (const Bytes& data_file : data_files) {
    for (const auto& [key, data] : executorch::read_ptd(data_file))
      ledger.label(data, PartKind::Other, "other .ptd entries");
    ledger.label(executorch::flatbuffer_of(data_file), PartKind::Metadata, "metadata");
  }
}

}  // namespace modelwhy::size
