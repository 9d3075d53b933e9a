#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace modelwhy::executorch {

// Where in the model's source the nodes with one debug handle came from. All that one call was
// decomposed into share their handle.
struct Origin {
  std::vector<std::string> targets;  // "native_layer_norm"
  std::string module;                // "blocks.0.norm"
  std::string source;                // "model.py:8"
};

struct MethodOrigins {
  std::map<int32_t, std::vector<int64_t>> handles;  // by instruction
  std::map<int32_t, std::string> delegates;         // the backend of each delegate call
  std::map<int64_t, Origin> origins;                // by debug handle
  // By instruction and node, for a delegate that numbers its nodes, as Vulkan does.
  std::map<std::pair<int32_t, int32_t>, std::vector<int64_t>> node_handles;
  std::vector<std::string> input_names;
};

struct EtRecord {
  std::string path;
  std::map<std::string, MethodOrigins> methods;
};

bool is_etrecord(const std::string& path);
EtRecord read_etrecord(const std::string& path);

}  // namespace modelwhy::executorch
