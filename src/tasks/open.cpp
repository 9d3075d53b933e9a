#include "tasks/open.h"

#include "base/error.h"
#include "base/text.h"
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
    {8, "ED00", "is an ETDump, not a model"},
    {4, "BP0", "is a bundled program; give the .pte that it was made from"},
    {4, "TFL3", "is a TensorFlow Lite model, which modelwhy does not read"},
    {0, "GGUF", "is a GGUF model, which modelwhy does not read"},
    {0, "\x80\x02", "is a Python pickle, such as an old PyTorch checkpoint, not an exported model"},
    {0, "PK\x03\x04", "is a zip archive, such as a PyTorch checkpoint, not an exported model"},
    {8, "{\"", "is a safetensors file of weights, not an exported model"},
    {0, "version https://git-lfs", "is a Git LFS pointer; run `git lfs pull` to get the model"},
    {0, "<!DOCTYPE", "is a web page; the download did not give the model"},
    {0, "<!doctype", "is a web page; the download did not give the model"},
    {0, "<html", "is a web page; the download did not give the model"},
    {2, "\x12\x07pytorch", "is an ONNX model, which modelwhy does not read"},
};

std::string_view verdict_on(const Bytes& file) {
  if (file.empty()) return "is empty";
  for (const Signature& other : kOtherFiles) {
    if (file.has_at(other.offset, other.magic)) return other.verdict;
  }
  return "is not a model that modelwhy reads";
}

}  // namespace

Model open_model(const ModelOptions& options) {
  const Bytes file = within(options.path, [&] { return Bytes::map_file(options.path); });
  if (!executorch::is_pte(file)) fail("{}: {}", options.path, verdict_on(file));
  return executorch::read_pte(options.path, file, options.data_paths);
}

void require_weights(const Model& model) {
  if (model.missing_data.empty()) return;
  fail("{}: needs {} ('{}'{}) from a .ptd file; give it with --data", model.path,
       count_of(model.missing_data.size(), "weight"), model.missing_data[0],
       model.missing_data.size() > 1 ? ", ..." : "");
}

}  // namespace modelwhy
