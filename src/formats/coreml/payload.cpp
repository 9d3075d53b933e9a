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
             Folder::Files& files, int depth = 0) {
  require_shallow(depth, "folders");
  const Json node = std::exchange(nodes.at(index), nullptr);
  if (node.at("kind") == 0) {
    const Json& region = node.at("dataRegion");
    const Bytes data =
        payload.slice(integer_in(region.at("offset")), integer_in(region.at("size")), path);
    files[path] = {data.size(), [data] { return Bytes(data); }};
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

}  // namespace

bool is_coreml_call(const Op& op) { return op.payload && op.backend == kBackend; }

CalledModel model_called_by(const Op& call, const Model& model) {
  const Bytes& data = call.payload->data;
  if (!data.has_at(0, kReferenceMagic)) return {data};
  const std::string_view text = data.text().substr(kReferenceMagic.size());
  require_modest_json(text);
  return read_json(text, [&](const Json& reference) {
    const std::string key = reference.at("key");
    if (!model.named_data.contains(key)) fail("its model '{}' is not in the file", key);
    return CalledModel{model.named_data.at(key), reference.value("functionName", "")};
  });
}

Folder unflatten(const Bytes& payload) {
  const std::string_view text = payload.text();
  const auto length = static_cast<std::ptrdiff_t>(std::min(text.size(), kLongestIndex));
  std::istringstream backwards(std::string(text.rbegin(), text.rbegin() + length));
  return within("the index of its files", [&] {
    return reading_json([&] {
      require_modest_json(backwards.str());
      Json index;
      backwards >> index;
      Folder::Files files;
      collect(index.at("nodes"), index.at("nodes").size() - 1, "", payload, files);
      Folder folder(std::move(files));
      if (folder.total_bytes() > payload.size()) fail("its files overlap");
      return folder;
    });
  });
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
