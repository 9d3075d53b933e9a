#include "formats/coreml/reader.h"

#include <algorithm>
#include <filesystem>
#include <new>

#include "base/error.h"
#include "base/text.h"
#include "base/zip.h"
#include "formats/coreml/read/mil_text.h"
#include "formats/coreml/read/package.h"
#include "formats/coreml/read/spec.h"

namespace modelwhy::coreml {
namespace {

namespace fs = std::filesystem;

// Returns how the model is stored: "package", "compiled model", or "model" for a single protobuf.
std::string add_file(Builder& builder, const Bytes& file, const Folder& folder) {
  if (mil::is_text(file.text())) {
    add_mil_text(builder, file, folder);
    return "compiled model";
  }
  add_spec(builder, file, folder);
  return "model";
}

std::string add_archive(Builder& builder, const Folder& archive) {
  const std::vector<std::string> models = models_in(archive);
  if (models.empty()) fail("the zip archive holds no Core ML model");
  if (models.size() > 1) {
    constexpr std::ptrdiff_t kMostNamed = 5;
    const auto end = models.begin() + std::min(std::ssize(models), kMostNamed);
    fail("the zip archive holds {} models ({}{}); unzip it and name one", models.size(),
         join(std::vector(models.begin(), end), ", "), end == models.end() ? "" : ", ...");
  }
  const std::string& path = models[0];
  if (path.empty()) return add_model_folder(builder, archive);
  return within(path, [&] {
    if (path.ends_with('/')) return add_model_folder(builder, archive.at(path));
    return add_file(builder, archive.read(path), archive.at(fs::path(path).parent_path()));
  });
}

std::string format_of(const Program& program, const std::string& storage) {
  const std::string_view kind = program.stages.size() > 1    ? "pipeline"
                                : program.has(Form::Program) ? "ML Program"
                                                             : "NeuralNetwork";
  return fmt::format("Core ML {} ({})", storage, kind);
}

// A pipeline from Create ML has its network in the operating system, as a feature print.
void require_network(Program& program) {
  std::vector<std::string> opaque;
  for (const Stage& stage : program.stages) {
    if (stage.form == Form::Opaque) opaque.push_back(program.graph.ops[stage.first_op].type);
  }
  const auto is_built_in = [](const std::string& type) { return type.ends_with("FeaturePrint"); };
  if (opaque.size() == program.stages.size() && std::ranges::none_of(opaque, is_built_in)) {
    fail("is not a neural network: it holds {}", opaque.empty() ? "nothing" : join(opaque, ", "));
  }
  if (opaque.empty()) return;
  program.remarks.push_back(fmt::format(
      "The file holds no layers for {}, so no device or cost is given there.", join(opaque, ", ")));
}

Program program_at(const std::string& path, const ReadOptions& options) {
  Program program{.path = path};
  program.graph.name = "main";
  Builder builder(program, options);
  std::string storage;
  std::error_code unreadable;
  if (fs::is_directory(path, unreadable)) {
    storage = add_model_folder(builder, Folder(path));
    program.file_bytes = Folder(path).total_bytes();
  } else {
    const Bytes file = Bytes::map_file(path);
    storage = Zip::is_one(file) ? add_archive(builder, Folder::of_zip(file))
                                : add_file(builder, file, Folder(fs::absolute(path).parent_path()));
    program.file_bytes = file.size();
  }
  require_network(program);
  if (program.functions.empty()) builder.choose_function({"main"}, "main");
  builder.finish();
  program.format = format_of(program, storage);
  return program;
}

}  // namespace

bool is_model(const std::string& path) {
  std::error_code unreadable;
  if (fs::is_directory(path, unreadable)) {
    within(path, [&] { require_link_targets(path); });
    return is_model_folder(Folder(path));
  }
  const Bytes file = within(path, [&] { return Bytes::map_file(path); });
  if (Zip::is_one(file))
    return within(path, [&] { return !models_in(Folder::of_zip(file)).empty(); });
  return looks_like_spec(file) || mil::is_text(file.text());
}

Program read_program(const std::string& path, const ReadOptions& options) {
  try {
    return within(path, [&] { return program_at(path, options); });
  } catch (const std::bad_alloc&) {
    fail("{}: is too large to read in the memory that there is", path);
  }
}

}  // namespace modelwhy::coreml
