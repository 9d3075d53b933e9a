#include "formats/coreml/write/package_files.h"

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/interrupt.h"
#include "base/sha256.h"
#include "base/zip.h"
#include "formats/coreml/blobs.h"
#include "formats/coreml/read/model_json.h"
#include "formats/coreml/read/package.h"

namespace modelwhy::coreml {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kData = "Data/";

Bytes bytes_of(const Json& json, int indent) {
  const std::string text = json.dump(indent);
  return Bytes::copy(text.data(), text.size());
}

// In the form of a UUID, but the same for the same content.
std::string uuid_of(std::string_view content) {
  const std::string hex = sha256_hex(Bytes::copy(content.data(), content.size()));
  return fmt::format("{}-{}-8{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(13, 3),
                     hex.substr(17, 3), hex.substr(20, 12));
}

// Returns the item's identifier.
std::string add_item(Json& manifest, const fs::path& path, const char* description) {
  if (!path.string().starts_with(kData)) fail("'{}' lies outside {}", path.string(), kData);
  const std::string below_data = path.string().substr(kData.size());
  std::string identifier = uuid_of(below_data);
  manifest["itemInfoEntries"][identifier] = {{"author", "com.apple.CoreML"},
                                             {"description", description},
                                             {"name", path.filename().string()},
                                             {"path", below_data}};
  return identifier;
}

// Returns whether the manifest had no item that holds `file`.
bool list_weights(Json& manifest, const std::string& file) {
  const auto holds_it = [&](const Json& item) {
    const std::string path = std::string(kData) + item.at("path").get<std::string>();
    return file == path || file.starts_with(path + "/");
  };
  const Json& items = manifest.at("itemInfoEntries");
  if (std::any_of(items.begin(), items.end(), holds_it)) return false;
  add_item(manifest, fs::path(file).parent_path(), "CoreML Model Weights");
  return true;
}

Folder wrapped(const Bytes& spec, const Folder& beside) {
  Json manifest = {{"fileFormatVersion", "1.0.0"}};
  const std::string root = add_item(manifest, kUsualSpec, "CoreML Model Specification");
  manifest["rootModelIdentifier"] = root;
  Folder::Files files;
  const auto add = [&](const std::string& path, const Bytes& data) {
    files[path] = {data.size(), [data] { return Bytes(data); }};
  };
  const Folder weights = beside.at("weights");
  for (const std::string& name : weights.list()) {
    if (spec.text().find("weights/" + name) == std::string_view::npos) continue;
    if (beside.place_outside("weights/" + name) && !is_weight_file(weights.read(name))) continue;
    const std::string path = fs::path(kUsualSpec).parent_path() / "weights" / name;
    add(path, weights.read(name));
    list_weights(manifest, path);
  }
  add(kUsualSpec, spec);
  add(kManifest, bytes_of(manifest, 4));
  return Folder(std::move(files));
}

// A download cache keeps each file of a package behind a link. A stranger's package may have one to
// a private file, and may name it anywhere, so what lies there must also be what it is named as.
bool may_follow_link(const Folder& package, const Json& manifest, const std::string& path) {
  const fs::path spec = path_inside(spec_path_in(package));
  if (path == kManifest || path == spec) return true;  // both have been parsed
  const std::string name =
      std::string(kModelPath) + fs::path(path).lexically_relative(spec.parent_path()).string();
  if (is_weight_file(package.read(path)))
    return package.read(spec).text().find(name) != std::string_view::npos;
  const Json& items = manifest.at("itemInfoEntries");
  const bool is_item = std::any_of(items.begin(), items.end(), [&](const Json& item) {
    return path == std::string(kData) + item.at("path").get<std::string>();
  });
  if (!is_item) return false;
  const fs::path place = package.place_outside(path).value_or("");
  const fs::path store = fs::path(package.place_outside(kManifest).value_or("")).parent_path();
  if (!store.empty() && (place.parent_path() == store || place == store / path)) return true;
  fail("is a link to a file outside the package; if it belongs to the model, copy it in");
}

void make_directories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail("{}: cannot be written: {}", path.string(), error.message());
}

}  // namespace

Folder package_at(const std::string& path) {
  if (fs::is_directory(path)) return Folder(path);
  const Bytes file = Bytes::map_file(path);
  if (!Zip::is_one(file)) return wrapped(file, Folder(fs::absolute(path).parent_path()));
  const Folder archive = Folder::of_zip(file);
  const std::string inner = models_in(archive).at(0);
  if (inner.empty() || inner.ends_with('/')) return archive.at(inner);
  return wrapped(archive.read(inner), archive.at(fs::path(inner).parent_path()));
}

void write_files(const NewFiles& files, const std::string& directory) {
  for (const auto& [path, pieces] : files) {
    stop_if_interrupted();
    const fs::path target = fs::path(directory) / path_inside(path);
    make_directories(target.parent_path());
    write_file(target, pieces);
  }
}

void write_package(const Folder& package, NewFiles files, const std::string& directory) {
  read_json(package.read(kManifest).text(), [&](Json manifest) {
    bool has_grown = false;
    for (const auto& [path, pieces] : files) has_grown |= list_weights(manifest, path);
    if (has_grown) files[kManifest] = {bytes_of(manifest, 4)};
    for (const std::string& path : package.list()) {
      if (files.contains(path)) continue;
      within(path, [&] {
        if (!package.place_outside(path) || may_follow_link(package, manifest, path))
          files[path] = {package.read(path)};
      });
    }
    write_files(files, directory);
    // Core ML wants every item to exist, and a folder of weights may be empty.
    for (const Json& item : manifest.at("itemInfoEntries")) {
      const fs::path path = fs::path(directory) / kData / path_inside(item.at("path"));
      if (!fs::exists(path) && !path.has_extension()) make_directories(path);
    }
  });
}

void renew_identifier(const std::string& directory) {
  constexpr const char* kMetadata = "metadata.json";
  const Folder folder(directory);
  std::string digests;
  for (const std::string& path : folder.list()) digests += path + sha256_hex(folder.read(path));
  const Bytes renewed = within(kMetadata, [&] {
    return read_json(json_file(folder, kMetadata).text(), [&](Json metadata) {
      metadata.at("identifier") = "executorch_" + uuid_of(digests);
      return bytes_of(metadata, -1);
    });
  });
  write_file(fs::path(directory) / kMetadata, {renewed});
}

}  // namespace modelwhy::coreml
