#include "tasks/coreml_payloads.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "formats/coreml/payload.h"
#include "formats/coreml/read/package.h"
#include "formats/coreml/reader.h"
#include "formats/coreml/write/package_files.h"
#include "formats/executorch/segment_patch.h"
#include "tasks/coreml_fix.h"
#include "tasks/coreml_outcome.h"

namespace modelwhy {

bool calls_coreml(const Model& model) {
  return std::ranges::any_of(model.methods,
                             [](const Graph& method) { return coreml::calls_coreml(method); });
}

PayloadRepair::PayloadRepair(const Model& model, const ModelOptions& model_options,
                             const FixOptions& options)
    : model_options_(model_options), repairer_(coreml_options(model_options, options)) {
  const Bytes file = Bytes::map_file(model.path);
  std::set<std::string_view> seen;
  for (const Graph& method : model.methods) {
    try {
      const coreml::Program program = coreml::read_delegates(model, method, {});
      if (!program.stages.empty() && model_options.compute_units.empty())
        repairer_.set_units(program.stages[0].units);
    } catch (const Error& error) {
      if (options.lossy.fp16) throw;
      notes_.insert(fmt::format("Core ML was left alone in {}, as it cannot be read: {}.",
                                method.name, error.what()));
      is_readable_ = false;
      continue;
    }
    for (const Op& op : method.ops) {
      if (!coreml::is_coreml_call(op)) continue;
      run_coreml_repair(
          fmt::format("{}: the Core ML call at instruction {} of {}", model.path, op.instruction,
                      method.name),
          [&] {
            const Bytes data = coreml::model_called_by(op, model).data;
            if (!seen.insert(data.text()).second) return;
            if (executorch::has_segment(file, data)) return repair_payload(data);
            notes_.emplace(
                "A Core ML model stands in the program itself, and was left alone. Export with "
                "extract_delegate_segments=True.");
          });
    }
  }
}

void PayloadRepair::repair_payload(const Bytes& data) {
  constexpr const char* kPackage = "model.mlpackage";
  const coreml::Folder root = coreml::unflatten(data);
  if (coreml::is_model_folder(root.at("model.mlmodelc"))) {
    notes_.emplace(
        "A Core ML model is stored compiled, and was left alone. To have it repaired, export with "
        "MODEL_TYPE.MODEL.");
    return;
  }
  const std::string directory = scratch_.new_path("");
  if (!repairer_.repair(root.at(kPackage), directory + "/" + kPackage)) return;
  coreml::NewFiles beside;
  for (const std::string& path : root.list()) {
    if (!path.starts_with(std::string(kPackage) + "/")) beside[path] = {root.read(path)};
  }
  coreml::write_files(beside, directory);
  coreml::renew_identifier(directory);
  replacements_[data.text()] = coreml::flatten(directory);
}

std::string PayloadRepair::apply(const std::string& path, Repair& repair) {
  std::string patched = path;
  if (!replacements_.empty()) {
    patched = scratch_.new_path(".pte");
    const Bytes file = Bytes::map_file(path);
    write_file(patched, within(model_options_.path, [&] {
                 return executorch::with_segments_replaced(file, replacements_);
               }));
    repair.changed = true;
    repair.check.is_whole = false;
    repair.unchanged_because.clear();
    repair.after.file_bytes = std::filesystem::file_size(patched);
    repair.notes.push_back(fmt::format(
        "{} a new identifier, so a device compiles anew and does not use its cache of the old one.",
        replacements_.size() == 1 ? "The Core ML package has"
                                  : "Each changed Core ML package has"));
  }
  for (passes::PassResult& pass : repairer_.passes())
    repair.passes.push_back({pass.name, "Core ML: " + pass.description, pass.count});
  repair.notes.insert(repair.notes.end(), notes_.begin(), notes_.end());
  ModelOptions options = model_options_;
  if (!std::exchange(options.inputs.shapes, {}).empty())
    repair.notes.emplace_back(
        "In a .pte, --shape only chooses the inputs of the check. It freezes nothing.");
  CoreMLRepair& result = add_results(repairer_, model_options_.path, repair);
  result.changed = !replacements_.empty();
  if (!is_readable_) return patched;
  add_facts(model_options_.path, options, FixedFile::Before, result);
  add_facts(patched, options, FixedFile::After, result);
  keep_unproved_findings(repair, result);
  return patched;
}

}  // namespace modelwhy
