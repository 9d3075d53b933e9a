#include "formats/executorch/reader.h"

#include "formats/executorch/flat.h"
#include "formats/executorch/method_reader.h"
#include "formats/executorch/release.h"
#include "formats/executorch/xnn_reader.h"
#include "ir/ops/nodes.h"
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
    for (const Op& op : graph.ops) has_opaque_xnnpack |= op.backend == kXnnpackBackend;
  }
  used.erase("");
  for (const auto& [key, data] : own) {
    if (has_opaque_xnnpack || !used.contains(key)) model.named_data.emplace(key, data);
  }
  for (const std::string& key : used) {
    if (!own.contains(key) && !external.contains(key)) model.missing_data.push_back(key);
  }
}

// What is not understood cannot be written back, and the check could not tell that it was lost.
void mark_other_release(Model& model, const std::string& cause) {
  model.remarks.push_back(fmt::format(
      "Warning: {}. This report may be incomplete, and `fix` leaves the file as it is.", cause));
  for (Graph& graph : model.methods) {
    graph.rewrite_obstacle = cause;
    graph.metadata.emplace(kOtherReleaseKey, "");
  }
}

std::string has_unknown(std::string_view file, const std::string& part) {
  return fmt::format("{} has {}, which this version of modelwhy does not know", file, part);
}

std::string unknown_in_delegates(const Container& container) {
  for (const fb::ExecutionPlan* plan : items_of(container.program().execution_plan())) {
    for (const fb::BackendDelegate* delegate : items_of(plan->delegates())) {
      if (text_of(delegate->id()) != kXnnpackBackend) continue;
      if (std::string part = unknown_in_blob(container.payload(*delegate)); !part.empty())
        return part;
    }
  }
  return "";
}

void read_methods(const Container& container, const NamedData& external, Model& model) {
  std::string unknown = container.unknown_part();
  Allowance allowance;
  try {
    for (const fb::ExecutionPlan* plan : items_of(container.program().execution_plan()))
      model.methods.push_back(read_method(container, external, *plan, allowance, model.remarks));
  } catch (const Error& error) {
    if (unknown.empty()) throw;
    fail("{}, and cannot be read without it ({})", has_unknown("the file", unknown), error.what());
  }
  if (unknown.empty()) unknown = unknown_in_delegates(container);
  if (!unknown.empty()) mark_other_release(model, has_unknown("the file", unknown));
}

void examine_data_file(const std::string& path, const Bytes& file, Model& model) {
  if (is_ptd_of_0_6(file)) {
    const std::string cause = fmt::format("{} {}", path, kLayoutOf06);
    model.remarks.push_back(fmt::format("Warning: {}. Export the model again.", cause));
    for (Graph& graph : model.methods) graph.rewrite_obstacle = cause;
  } else if (const std::string unknown = unknown_in_ptd(file); !unknown.empty()) {
    mark_other_release(model, has_unknown(path, unknown));
  }
}

}  // namespace

bool is_pte(const Bytes& file) { return has_identifier(file, 4, "ET"); }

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
    read_methods(container, external, model);
    for (size_t i = 0; i < data_files.size(); ++i)
      examine_data_file(data_paths[i], data_files[i], model);
    account_for_keys(model, container.named_data(), external);
    return model;
  });
}

}  // namespace modelwhy::executorch
