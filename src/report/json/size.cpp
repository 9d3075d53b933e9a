#include "report/json/json.h"
#include "report/json/parts.h"

namespace modelwhy {
namespace {

Json files_json(const size::FileAccount& account) {
  Json files = Json::array();
  for (const size::FileMap& file : account.files) {
    Json ranges = Json::array();
    for (const auto& [offset, bytes, part] : file.ranges)
      ranges.push_back({{"offset", offset}, {"bytes", bytes}, {"part", account.parts[part].name}});
    files.push_back({{"path", file.path}, {"bytes", file.bytes}, {"ranges", ranges}});
  }
  return files;
}

Json memory_json(const size::Memory& memory) {
  Json parts = Json::array();
  for (const auto& [name, bytes, basis, is_shared] : memory.parts)
    parts.push_back({{"name", name}, {"bytes", bytes}, {"basis", name_of(basis)}});
  Json tensors = Json::array();
  for (const auto& [type, source, name, bytes] : memory.peak_tensors)
    tensors.push_back(
        {{"type", type}, {"source", source}, {"name", or_null(name)}, {"bytes", bytes}});
  Json live = Json::array();
  for (const auto& [type, bytes, delegate_bytes] : memory.live) {
    live.push_back({{"index", live.size()},
                    {"type", type},
                    {"bytes", bytes},
                    {"delegate_bytes", delegate_bytes}});
  }
  const auto& measured = memory.measured;
  return {{"predicted_bytes", memory.total_bytes()},
          {"parts", parts},
          {"measured_peak_bytes", measured ? Json(measured->peak_bytes) : Json()},
          {"runtime_bytes", measured ? Json(measured->runtime_bytes) : Json()},
          {"planned_bytes", or_null(memory.planned_bytes)},
          {"live_peak_bytes", memory.live_peak_bytes},
          {"state_bytes", memory.state_bytes},
          {"packed_bytes", memory.packed_bytes},
          {"packed_once_bytes", memory.packed_once_bytes},
          {"workspace_bytes", memory.workspace_bytes},
          {"remarks", memory.remarks},
          {"peak_op", or_null(memory.peak_op)},
          {"peak_tensors", tensors},
          {"live", live}};
}

}  // namespace

std::string size_json(const SizeAccount& account) {
  Json parts = Json::array();
  for (const auto& [kind, name, bytes] : account.file.parts) {
    parts.push_back(
        {{"name", name},
         {"kind", name_of(kind)},
         {"bytes", bytes},
         {"share", static_cast<double>(bytes) / static_cast<double>(account.file.bytes)}});
  }
  Json weights = Json::array();
  for (const size::Weight& weight : account.file.weights) {
    weights.push_back({{"name", or_null(weight.name)},
                       {"dtype", weight.dtype},
                       {"shape", weight.shape.empty() ? Json() : Json(weight.shape)},
                       {"bytes", weight.data.size()},
                       {"copies", weight.copies.size() + 1}});
  }
  Json methods = Json::array();
  Json others = Json::array();
  for (const auto& [overview, memory, not_run] : account.methods) {
    const auto& measured = memory.measured;
    methods.push_back({{"name", overview.method},
                       {"predicted_bytes", memory.total_bytes()},
                       {"measured_peak_bytes", measured ? Json(measured->peak_bytes) : Json()}});
    if (overview.method != account.overview.method)
      others.push_back({{"model", overview_json(overview)}, {"memory", memory_json(memory)}});
  }
  return json_document({{"model", overview_json(account.overview)},
                        {"summary", account.summary},
                        {"file_bytes", account.file.bytes},
                        {"parts", parts},
                        {"memory", memory_json(account.memory)},
                        {"methods", methods},
                        {"other_methods", others},
                        {"weights", weights},
                        {"files", files_json(account.file)}});
}

}  // namespace modelwhy
