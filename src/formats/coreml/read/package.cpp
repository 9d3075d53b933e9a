// An .mlpackage has a Manifest.json, whose root item is a `Model` protobuf under Data/.
//
// An .mlmodelc has model.mil (an ML Program), model.espresso.net (a NeuralNetwork), or the folders
// model0, model1... (a pipeline). Its coremldata.bin begins with the type of the model, and its
// metadata.json describes the inputs, with numbers and lists written inside strings.

#include "formats/coreml/read/package.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/espresso.h"
#include "formats/coreml/read/mil_graph.h"
#include "formats/coreml/read/mil_text.h"
#include "formats/coreml/read/model_json.h"
#include "formats/coreml/read/spec.h"

namespace modelwhy::coreml {
namespace {

constexpr const char* kMetadata = "metadata.json";
constexpr const char* kArchive = "coremldata.bin";
constexpr const char* kMil = "model.mil";
// Lower than for a protobuf, because Linux follows only 40 symbolic links in one path.
constexpr int kDeepestPipeline = 8;

std::string root_item(const Json& manifest, const Folder& package) {
  const Json& items = manifest.at("itemInfoEntries");
  for (const Json& item : items) package.at("Data").at(item.at("path"));  // refuses a way out
  const std::string root = manifest.at("rootModelIdentifier");
  if (!items.contains(root)) fail("rootModelIdentifier '{}' is not in itemInfoEntries", root);
  return "Data/" + items.at(root).at("path").get<std::string>();
}

void add_package(Builder& builder, const Folder& package) {
  const std::string path = spec_path_in(package);
  within(path, [&] {
    add_spec(builder, package.read(path), package.at(std::filesystem::path(path).parent_path()));
  });
}

struct Description {
  std::string default_function;
  std::vector<Input> inputs;
  int specification_version = 0;
};

Input input_of(const Json& schema) {
  Input input{.name = schema.at("name"), .is_image = schema.value("type", "") == "Image"};
  const auto list = [&](const char* key) {
    const std::string text = schema.value(key, "[]");
    require_modest_json(text);
    return Json::parse(text);
  };
  for (const Json& choice : list("enumeratedShapes")) {
    Ints& shape = input.enumerated.emplace_back();
    for (const Json& size : choice) shape.push_back(integer_in(size));
  }
  for (const Json& range : list("shapeRange"))
    input.ranges.push_back({integer_in(range.at(0)), integer_in(range.at(1))});
  if (input.is_image) input.dtype = DType::U8;
  return input;
}

Description description_in(const Folder& folder) {
  if (!folder.has(kMetadata)) return {};
  return within(kMetadata, [&] {
    return read_json(json_file(folder, kMetadata).text(), [](const Json& file) {
      const Json& model = file.at(0);
      Description description{
          .default_function = model.value("defaultFunctionName", ""),
          .specification_version = integer_at(model, "specificationVersion", 0)};
      for (const Json& schema : model.value("inputSchema", Json::array())) {
        description.inputs.push_back(input_of(schema));
        description.inputs.back().position = description.inputs.size() - 1;
        require_at_most(description.inputs.size(), kLongestList, "inputs");
      }
      return description;
    });
  });
}

void add_text_function(Builder& builder, const Bytes& file, const Folder& folder,
                       const Description& description) {
  const std::vector<mil::Function> functions =
      mil::parse_text(file.text(), builder.wants_weights());
  const std::string name =
      builder.choose_function(mil::names_of(functions), description.default_function);
  mil::add_function(builder, *std::ranges::find(functions, name, &mil::Function::name),
                    {.inputs = description.inputs, .is_compiled = true}, folder);
}

bool is_compiled(const Folder& folder) {
  return folder.has(kMil) || folder.has(kEspressoNet) || folder.has(kArchive);
}

void add_compiled(Builder& builder, const Folder& folder, int depth) {
  const Description description = description_in(folder);
  builder.note_specification(description.specification_version);
  Stage stage{.inputs = description.inputs, .is_compiled = true};
  if (folder.has(kMil)) {
    return within(kMil, [&] {
      add_text_function(builder, folder.read_model_file(kMil), folder, description);
    });
  }
  if (folder.has(kEspressoNet)) return add_espresso(builder, folder, std::move(stage));
  if (depth > kDeepestPipeline) fail("pipelines are nested too deeply");
  if (is_compiled(folder.at("model0"))) {
    for (int i = 0; is_compiled(folder.at(fmt::format("model{}", i))); ++i) {
      const std::string name = fmt::format("model{}", i);
      within(name, [&] { add_compiled(builder, folder.at(name), depth + 1); });
    }
    return;
  }
  const std::string type = within(kArchive, [&] {
    return model_type_name(
        folder.read_model_file(kArchive).read<uint32_t>(0, "the type of the model"));
  });
  if (type == "mlProgram") fail("{} is missing", kMil);
  if (type.starts_with("neuralNetwork")) fail("{} is missing", kEspressoNet);
  if (type.starts_with("pipeline")) fail("model0 is missing");
  add_opaque_stage(builder, type, std::move(stage), {});
}

bool is_package(const Folder& folder) { return folder.has(kManifest) || folder.has(kUsualSpec); }

}  // namespace

std::vector<std::string> models_in(const Folder& archive) {
  std::vector<std::string> folders;
  std::vector<std::string> files;
  std::map<std::string, bool> is_model;
  const auto lies_in_model = [&](const std::string& path) {
    for (size_t end = 0;; end = path.find('/', end) + 1) {
      const auto [folder, is_new] = is_model.try_emplace(path.substr(0, end));
      if (is_new && is_model_folder(archive.at(folder->first))) {
        folder->second = true;
        folders.push_back(folder->first);
      }
      if (folder->second || path.find('/', end) == std::string::npos) return folder->second;
    }
  };
  for (const std::string& path : archive.list()) {
    if (!lies_in_model(path) && (path.ends_with(".mlmodel") || path.ends_with(".mil")))
      files.push_back(path);
  }
  folders.insert(folders.end(), files.begin(), files.end());
  return folders;
}

std::string spec_path_in(const Folder& package) {
  return within(kManifest, [&] {
    return read_json(json_file(package, kManifest).text(),
                     [&](const Json& manifest) { return root_item(manifest, package); });
  });
}

bool is_model_folder(const Folder& folder) {
  return is_package(folder) || is_compiled(folder) || is_compiled(folder.at("model0"));
}

void require_link_targets(const std::string& directory) {
  for (const char* name : {kManifest, kMil, kEspressoNet}) {
    std::error_code missing;
    if (std::filesystem::is_symlink(std::filesystem::path(directory) / name, missing))
      within(name, [&] { Folder(directory).read(name); });
  }
}

std::string add_model_folder(Builder& builder, const Folder& folder) {
  if (is_package(folder) && !is_compiled(folder)) {
    add_package(builder, folder);
    return "package";
  }
  add_compiled(builder, folder, 0);
  return "compiled model";
}

void add_mil_text(Builder& builder, const Bytes& file, const Folder& folder) {
  add_text_function(builder, file, folder, {});
}

}  // namespace modelwhy::coreml
