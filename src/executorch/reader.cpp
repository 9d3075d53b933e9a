#include "executorch/reader.h"

#include "executorch/flat.h"
#include "executorch/method_reader.h"
#include "executorch/xnn_nodes.h"
#include "program_generated.h"

namespace modelwhy::executorch {
namespace {

// Sorts the keys into those that values now hold, those left for opaque delegates, and the missing.
void account_for_keys(Model& model, const NamedData& own, const NamedData& external) {
  std::set<std::string> used;
  bool has_opaque_xnnpack = false;
  for (const Graph& graph : model.methods) {
    for (const Value& value : graph.values) {
      used.insert(value.key);
      if (value.quantization) used.insert(value.quantization->scales_key);
    }
    for (const Op& op : graph.ops) has_opaque_xnnpack |= op.device == kXnnpackBackend;
  }
  used.erase("");
  for (const auto& [key, data] : own) {
    if (has_opaque_xnnpack || !used.contains(key)) model.named_data.emplace(key, data);
  }
  for (const std::string& key : used) {
    if (!own.contains(key) && !external.contains(key)) model.missing_data.push_back(key);
  }
}

}  // namespace

bool is_pte(const Bytes& file) { return file.has_at(4, "ET12"); }

Model read_pte(const std::string& path, const Bytes& file,
               const std::vector<std::string>& data_paths) {
  std::vector<Bytes> data_files;
  for (const std::string& data_path : data_paths)
    data_files.push_back(within(data_path, [&] { return Bytes::map_file(data_path); }));
  return read_pte(path, file, data_paths, data_files);
}

Model read_pte(const std::string& path, const Bytes& file,
               const std::vector<std::string>& data_paths, const std::vector<Bytes>& data_files) {
  NamedData external;
  for (size_t i = 0; i < data_files.size(); ++i)
    external.merge(within(data_paths.at(i), [&] { return read_ptd(data_files[i]); }));
  return within(path, [&] {
    const Container container(file);
    Model model{
        .path = path, .data_paths = data_paths, .format = "ExecuTorch", .file_bytes = file.size()};
    for (const fb::ExecutionPlan* plan : items_of(container.program().execution_plan())) {
      model.methods.push_back(read_method(container, external, *plan, model.remarks));
    }
    account_for_keys(model, container.named_data(), external);
    return model;
  });
}

}  // namespace modelwhy::executorch
