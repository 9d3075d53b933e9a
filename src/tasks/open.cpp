#include "tasks/open.h"

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "coreml/reader.h"
#include "executorch/reader.h"

namespace modelwhy {
namespace {

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view verdict;
};

constexpr Signature kOtherFiles[] = {
    {4, "FT01", "is a .ptd file of weights; give its .pte as the model, and this with --data"},
    {8, "ED00", "is an ETDump, not a model; `explain`, `ops` and `compare` read it"},
    {4, "BP0", "is a bundled program; give the .pte that it was made from"},
    {4, "TFL3", "is a TensorFlow Lite model, which modelwhy does not read"},
    {0, "GGUF", "is a GGUF model, which modelwhy does not read"},
    {0, "\x80\x02", "is a Python pickle, such as an old PyTorch checkpoint, not an exported model"},
    {0, "PK\x03\x04",
     "is a zip archive, such as a PyTorch checkpoint, with no exported model in it"},
    {0, "\xFF\xFE", "is text in UTF-16; save it as UTF-8"},
    {0, "\xFE\xFF", "is text in UTF-16; save it as UTF-8"},
    {8, "{\"", "is a safetensors file of weights, not an exported model"},
    {0, "version https://git-lfs", "is a Git LFS pointer; run `git lfs pull` to get the model"},
    {0, "<!DOCTYPE", "is a web page; the download did not give the model"},
    {0, "<!doctype", "is a web page; the download did not give the model"},
    {0, "<html", "is a web page; the download did not give the model"},
    {2, "\x12\x07pytorch", "is an ONNX model, which modelwhy does not read"},
};

std::optional<std::string_view> verdict_on(const Bytes& file) {
  if (file.empty()) return "is empty";
  for (const Signature& other : kOtherFiles) {
    if (file.has_at(other.offset, other.magic)) return other.verdict;
  }
  return std::nullopt;
}

Bytes mapped(const std::string& path) {
  return within(path, [&] { return Bytes::map_file(path); });
}

bool is_folder(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable);
}

}  // namespace

bool is_coreml_model(const std::string& path) {
  if (is_folder(path)) return coreml::is_model(path);
  const Bytes file = mapped(path);
  if (executorch::is_pte(file) || (verdict_on(file) && !file.has_at(0, "PK"))) return false;
  // A protobuf has no magic number, so the name is all that marks one that begins wrongly.
  return coreml::is_model(path) || (path.ends_with(".mlmodel") && !verdict_on(file));
}

void require_model(const std::string& path) {
  if (is_coreml_model(path)) return;
  if (is_folder(path))
    fail(
        "{}: is a folder with no Manifest.json, model.mil, model.espresso.net or report.json of "
        "Core ML",
        path);
  const Bytes file = mapped(path);
  if (!executorch::is_pte(file))
    fail("{}: {}", path,
         verdict_on(file).value_or("is not a model, plan or report that modelwhy reads"));
}

Model open_model(const ModelOptions& options) {
  require_model(options.path);
  if (is_coreml_model(options.path))
    fail("{}: is a Core ML model, and this needs a .pte", options.path);
  return executorch::read_pte(options.path, mapped(options.path), options.data_paths);
}

void require_weights(const Model& model) {
  if (model.missing_data.empty()) return;
  fail("{}: needs {} ('{}'{}) from a .ptd file; give it with --data", model.path,
       count_of(model.missing_data.size(), "weight"), model.missing_data[0],
       model.missing_data.size() > 1 ? ", ..." : "");
}

}  // namespace modelwhy
