// The weight file of an ML Program has a header of 64 bytes, and before each tensor a record of 64:
//   u32 0xDEADBEEF, u32 type, u64 size in bytes, u64 offset of the data, padding
//
// model.espresso.weights, of a compiled NeuralNetwork, has a u64 count, that many pairs of u64
// number and u64 size, and then the data in that order. A layer gives the numbers, under keys that
// tell the type: "blob_weights": 3, or "weights": {"W_f16": 3}. Apple does not document it.

#include <filesystem>

#include "formats/coreml/read/mil_text.h"
#include "formats/coreml/read/model_json.h"
#include "formats/coreml/read/spec.h"
#include "size/formats.h"

namespace modelwhy::size {
namespace {

namespace fs = std::filesystem;
namespace mil = coreml::mil;

void add_references(const mil::Block& block, std::vector<BlobReference>& references) {
  for (const mil::Operation& op : block.operations) {
    const auto add = [&](const mil::Literal& literal) {
      if (!literal.blob_path) return;
      references.push_back({*literal.blob_path,
                            literal.blob_offset,
                            {{},
                             std::string(name_of(literal.type.dtype)),
                             literal.type.shape,
                             op.outputs.empty() ? op.type : op.outputs[0].name}});
    };
    for (const auto& [name, literal] : op.attributes) add(literal);
    for (const auto& [name, bindings] : op.arguments) {
      for (const mil::Binding& binding : bindings) add(binding.literal);
    }
    for (const mil::Block& inner : op.blocks) add_references(inner, references);
  }
}

// Large constants outside the weight file are spelled out: tensor<fp32, [2]>([0x1p+0, 0x1p+1]).
void label_spelled_weights(Ledger& ledger, const Bytes& file) {
  constexpr size_t kLeastBytes = 512;  // the 64 bytes of a protobuf's least weight, as text
  constexpr std::string_view kOpening = ">([";
  const std::string_view text = file.text();
  for (size_t start = text.find(kOpening); start != std::string_view::npos;) {
    const size_t end = std::min(text.find("])", start), text.size());
    start += kOpening.size();
    if (end >= start + kLeastBytes && text[start] != '"')
      ledger.label(file.slice(start, end - start, "text"), PartKind::Weights, "weights as text");
    start = text.find(kOpening, end);
  }
}

std::vector<BlobReference> label_mil_text(Ledger& ledger, const Bytes& file) {
  std::vector<BlobReference> references;
  for (const mil::Function& function : mil::parse_text(file.text())) {
    add_references(function.body, references);
    if (!function.stream_body) continue;
    function.stream_body(
        [&](const mil::Operation& op) { add_references({.operations = {op}}, references); });
  }
  label_spelled_weights(ledger, file);
  return references;
}

// A weight that is missing or cut off gets no label; the reader has remarked on its file.
void label_blob(Ledger& ledger, const Files& files, const fs::path& folder, BlobReference blob) {
  constexpr std::string_view kPrefix = "@model_path/";
  constexpr uint64_t kRecordBytes = 64;
  constexpr uint32_t kSentinel = 0xDEADBEEF;
  if (blob.path.starts_with(kPrefix)) blob.path.erase(0, kPrefix.size());
  const auto found = files.find((folder / blob.path).lexically_normal());
  if (found == files.end()) return;
  const Bytes& file = found->second;
  const auto holds = [&](uint64_t offset, uint64_t bytes) {
    return offset <= file.size() && bytes <= file.size() - offset;
  };
  if (!holds(blob.offset, kRecordBytes)) return;
  const Bytes record = file.slice(blob.offset, kRecordBytes, "a record");
  const auto bytes = record.read<uint64_t>(8, "");
  const auto offset = record.read<uint64_t>(16, "");
  if (record.read<uint32_t>(0, "") != kSentinel || !holds(offset, bytes)) return;
  blob.weight.data = file.slice(offset, bytes, "a weight");
  ledger.add_weight(std::move(blob.weight));
  ledger.label(record, PartKind::Metadata, "metadata");
  ledger.label(file.slice(0, kRecordBytes, "the header"), PartKind::Metadata, "metadata");
}

std::string espresso_dtype(const std::string& key) {
  if (key.ends_with("f16")) return "f16";
  if (key == "W_U8" || key == "quantization_lut_weights_blob") return "u8";
  return key == "W_S8" || key == "W_int8" ? "i8" : "f32";
}

void label_espresso(Ledger& ledger, const Bytes& net, const Bytes& file) {
  std::map<uint64_t, Weight> described;
  coreml::require_modest_json(net.text());
  coreml::read_json(net.text(), [&](const coreml::Json& network) {
    for (const coreml::Json& layer : network.at("layers")) {
      const auto describe = [&](const std::string& key, const coreml::Json& number) {
        if (number.is_number_unsigned())
          described[number] = {.dtype = espresso_dtype(key), .name = layer.value("name", "")};
      };
      for (const auto& [key, number] : layer.items()) {
        if (key.starts_with("blob_") || key.ends_with("_blob")) describe(key, number);
      }
      if (!layer.contains("weights")) continue;
      for (const auto& [key, number] : layer.at("weights").items()) describe(key, number);
    }
  });
  constexpr uint64_t kEntryBytes = 16;
  if (file.size() < sizeof(uint64_t)) return;
  const auto count = file.read<uint64_t>(0, "");
  if (count > (file.size() - sizeof(uint64_t)) / kEntryBytes) return;
  const Bytes table = file.slice(0, sizeof(uint64_t) + count * kEntryBytes, "the table");
  ledger.label(table, PartKind::Metadata, "metadata");
  uint64_t offset = table.size();
  for (uint64_t entry = sizeof(uint64_t); entry < table.size(); entry += kEntryBytes) {
    const auto bytes = table.read<uint64_t>(entry + 8, "");
    if (bytes > file.size() - offset) return;
    if (auto weight = described.extract(table.read<uint64_t>(entry, ""))) {
      weight.mapped().data = file.slice(offset, bytes, "a weight");
      ledger.add_weight(std::move(weight.mapped()));
    }
    offset += bytes;
  }
}

void label_file(Ledger& ledger, const Files& files, const fs::path& path, const Bytes& file) {
  const fs::path folder = path.parent_path();
  const std::string name = path.filename();
  if (name == "debug_info.json") return ledger.label(file, PartKind::Metadata, "debug info");
  if (name == "coremldata.bin" || name.ends_with(".json"))
    return ledger.label(file, PartKind::Metadata, "metadata");
  std::vector<BlobReference> references;
  if (name == "model.espresso.net") {
    const auto weights = files.find(folder / "model.espresso.weights");
    if (weights != files.end()) label_espresso(ledger, file, weights->second);
  } else if (mil::is_text(file.text())) {
    references = label_mil_text(ledger, file);
  } else if (files.size() == 1 || (name.ends_with(".mlmodel") && coreml::looks_like_spec(file))) {
    references = label_spec(ledger, file);
  } else if (name != "model.espresso.shape") {
    return;
  }
  for (BlobReference& blob : references) label_blob(ledger, files, folder, std::move(blob));
  ledger.label(file, PartKind::Graph, "Core ML graph");
}

}  // namespace

void label_coreml(Ledger& ledger, const Files& files) {
  for (const auto& entry : files)
    within(entry.first, [&] { label_file(ledger, files, entry.first, entry.second); });
}

}  // namespace modelwhy::size
