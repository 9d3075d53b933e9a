// ExecuTorch's Core ML backend flattens a folder into a delegate's payload: the contents of the
// files, then an index in JSON, written backwards so that it can be read from the end.
//
//   {"nodes": [{"name": "metadata.json", "kind": 0, "dataRegion": {"offset": 0, "size": 126}},
//              {"name": "lowered_module", "kind": 1, "children": {"metadata.json": 0}}]}
//
// The last node is the root, and holds model.mlpackage or model.mlmodelc. When methods share
// weights, the payload is "CMJR" and {"key": ..., "functionName": ...}, and the folder is named
// data.

#include "formats/coreml/payload.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/model_json.h"

namespace modelwhy::coreml {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBackend = "CoreMLBackend";
constexpr std::string_view kReferenceMagic = "CMJR";
constexpr size_t kLongestIndex = 1U << 20U;

// A node is taken from the list as it is read, so no index can make this loop or swell.
void collect(Json& nodes, size_t index, const std::string& path, const Bytes& payload,
             std::map<std::string, Bytes>& files, int depth = 0) {
  require_shallow(depth, "folders");
  const Json node = std::exchange(nodes.at(index), nullptr);
  if (node.at("kind") == 0) {
    const Json& region = node.at("dataRegion");
    files[path] =
        payload.slice(integer_in(region.at("offset")), integer_in(region.at("size")), path);

    return;
  }
  for (const auto& [name, child] : node.at("children").items()) {
    collect(nodes, integer_in(child), path.empty() ? name : fmt::format("{}/{}", path, name),
            payload, files, depth + 1);
  }
}

size_t add_node(const fs::path& path, const std::string& name, Json& nodes,
                std::vector<uint8_t>& payload) {
  Json node = {{"name", name},
               {"kind", fs::is_directory(path) ? 1 : 0},
               {"children", Json::object()},
               {"dataRegion", {{"offset", 0}, {"size", 0}}}};
  if (fs::is_directory(path)) {
    std::vector<fs::path> children(fs::directory_iterator(path), {});
    std::ranges::sort(children);
    for (const fs::path& child : children)
      node["children"][child.filename().string()] =
          add_node(child, child.filename(), nodes, payload);
  } else {
    const Bytes data = Bytes::map_file(path);
    node["dataRegion"] = {{"offset", payload.size()}, {"size", data.size()}};
    payload.insert(payload.end(), data.data(), data.data() + data.size());
  }
  nodes.push_back(std::move(node));
  return nodes.size() - 1;
}

struct Reference {
  std::string key;
  std::string function;
};

std::optional<Reference> reference_in(const Bytes& payload) {
  if (!payload.has_at(0, kReferenceMagic)) return {};
  const std::string_view text = payload.text().substr(kReferenceMagic.size());
  require_modest_json(text);
  return read_json(text, [](const Json& fields) {
    return Reference{fields.at("key"), fields.value("functionName", "")};
  });
}

}  // namespace

bool is_coreml_call(const Op& op) { return op.payload && op.backend == kBackend; }

CalledModel model_called_by(const Op& call, const Model& model) {
  const std::optional<Reference> reference = reference_in(call.payload->data);
  if (!reference) return {call.payload->data};
  if (!model.named_data.contains(reference->key))
    fail("its model '{}' is not in the file", reference->key);
  return {model.named_data.at(reference->key), reference->function};
}

std::optional<std::string> key_referred_to(const Bytes& payload) {
  const std::optional<Reference> reference = reference_in(payload);
  return reference ? std::optional(reference->key) : std::nullopt;
}

FlatFolder parts_of_flat_folder(const Bytes& payload) {
  const std::string_view text = payload.text();
  const auto length = static_cast<std::ptrdiff_t>(std::min(text.size(), kLongestIndex));
  std::istringstream backwards(std::string(text.rbegin(), text.rbegin() + length));
  return within("the index of its files", [&] {
    return reading_json([&] {
      require_modest_json(backwards.str());
      Json index;
      backwards >> index;
      const auto index_bytes = static_cast<size_t>(backwards.tellg());
      FlatFolder folder{.index =
                            payload.slice(payload.size() - index_bytes, index_bytes, "the index")};
      collect(index.at("nodes"), index.at("nodes").size() - 1, "", payload, folder.files);
      size_t total = 0;
      for (const auto& [path, data] : folder.files) total += data.size();
      if (total > payload.size()) fail("its files overlap");
      return folder;
    });
  });
}

Folder unflatten(const Bytes& payload) {
  Folder::Files files;
  for (const auto& file : parts_of_flat_folder(payload).files)
    files[file.first] = {file.second.size(), [data = file.second] { return Bytes(data); }};
  return Folder(std::move(files));
}

Bytes flatten(const std::string& directory) {
  Json nodes = Json::array();
  std::vector<uint8_t> payload;
  add_node(directory, "lowered_module", nodes, payload);
  const std::string index = Json{{"nodes", nodes}}.dump();
  payload.insert(payload.end(), index.rbegin(), index.rend());
  return Bytes::of(std::move(payload));
}

}  // namespace modelwhy::coreml
