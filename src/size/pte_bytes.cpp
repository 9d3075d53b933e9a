#include <set>
#include <sstream>

#include "backends/vulkan/nodes.h"
#include "formats/coreml/read/json.h"
#include "formats/executorch/container.h"
#include "size/formats.h"

namespace modelwhy::size {
namespace {

using coreml::Json;

// coreml/read/delegate.cpp describes the payload: files, then their index, written backwards.
void label_coreml_folder(Ledger& ledger, const Bytes& payload) {
  constexpr std::ptrdiff_t kLongestIndex = 1 << 20;
  const std::string_view text = payload.text();
  std::istringstream backwards(
      std::string(text.rbegin(), text.rbegin() + std::min(std::ssize(text), kLongestIndex)));
  Json index;
  backwards >> index;
  const auto index_bytes = static_cast<size_t>(backwards.tellg());
  const Json& nodes = index.at("nodes");
  std::map<size_t, std::string> paths;
  Files files;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Json& node = nodes.at(i);
    if (node.at("kind") == 0) {
      const Json& region = node.at("dataRegion");
      files[paths[i]] = payload.slice(region.at("offset"), region.at("size"), paths[i]);
      continue;
    }
    for (const auto& [name, child] : node.at("children").items())
      paths[child] = paths[i].empty() ? name : paths[i] + "/" + name;
  }
  label_coreml(ledger, files);
  ledger.label(payload.slice(payload.size() - index_bytes, index_bytes, "the index"),
               PartKind::Metadata, "metadata");
}

// Removes from `named_data` the folder that the payload only names.
void label_coreml_call(Ledger& ledger, const Bytes& payload, executorch::NamedData& named_data) {
  constexpr std::string_view kReferenceMagic = "CMJR";
  if (!payload.has_at(0, kReferenceMagic)) return label_coreml_folder(ledger, payload);
  ledger.label(payload, PartKind::Metadata, "metadata");
  const std::string key = Json::parse(payload.text().substr(kReferenceMagic.size())).at("key");
  if (const auto entry = named_data.extract(key)) label_coreml_folder(ledger, entry.mapped());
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
      } else if (op.backend == "CoreMLBackend") {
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
