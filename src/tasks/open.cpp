#include "tasks/open.h"

#include <filesystem>

#include "base/error.h"
#include "base/file_kind.h"
#include "base/text.h"
#include "base/zip.h"
#include "device/remote/device.h"
#include "formats/coreml/read/mil_text.h"
#include "formats/coreml/reader.h"
#include "formats/executorch/container.h"
#include "formats/executorch/reader.h"
#include "tasks/data_files.h"

namespace modelwhy {
namespace {

Bytes mapped(const std::string& path) {
  return within(path, [&] { return map_input(path); });
}

bool is_folder(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable);
}

}  // namespace

bool is_coreml_model(const std::string& path) {
  if (is_folder(path)) return coreml::is_model(path);
  const Bytes file = mapped(path);
  if (Zip::is_one(file) || coreml::mil::is_text(file.text())) return coreml::is_model(path);
  if (verdict_on(file)) return false;
  // A protobuf has no magic number, so the name is all that marks one that begins wrongly.
  return coreml::is_model(path) || path.ends_with(".mlmodel");
}

void require_model(const std::string& path) {
  if (is_coreml_model(path)) return;
  if (is_folder(path))
    fail("{}: {}", path,
         folder_verdict(path).value_or(
             "is a folder with no Manifest.json, model.mil, model.espresso.net or report.json of "
             "Core ML"));
  const Bytes file = mapped(path);
  if (executorch::is_pte(file)) return;
  within(path, [&] {
    fail("{}", verdict_on(file).value_or("is not a model, plan or report that modelwhy reads"));
  });
}

Model open_model(const ModelOptions& options) {
  require_model(options.path);
  if (is_coreml_model(options.path))
    fail("{}: is a Core ML model, and this needs a .pte", options.path);
  const std::vector<Bytes> data_files = map_data_files(options.data_paths);
  Model model =
      executorch::read_pte(options.path, mapped(options.path), options.data_paths, data_files);
  if (!options.chip.empty() && std::ranges::none_of(model.methods, coreml::calls_coreml))
    fail("{}: holds no Core ML model, and --target {} is for Core ML", options.path, options.chip);
  return model;
}

void require_weights(const Model& model) {
  if (model.missing_data.empty()) return;
  for (const std::string& path : model.data_paths) {
    if (executorch::is_ptd_of_0_6(mapped(path)))
      fail("{}: {}; export the model again", path, executorch::kLayoutOf06);
  }
  fail("{}: needs {} ('{}'{}) from a .ptd file; give it with --data", model.path,
       count_of(model.missing_data.size(), "weight"), model.missing_data[0],
       model.missing_data.size() > 1 ? ", ..." : "");
}

RunOptions as_in_an_app(const ModelOptions& options) {
  RunOptions run = options.run;
  if (run.device && !options.has_given_cache) run.cache_weights = run.device->caches_weights();
  return run;
}

}  // namespace modelwhy
