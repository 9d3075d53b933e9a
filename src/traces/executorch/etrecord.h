#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace modelwhy::executorch {

// Where in the model's source a node of the exported graph came from.
struct Origin {
  std::string target;  // "native_layer_norm"
  std::string module;  // "blocks.0.norm"
  std::string source;  // "model.py:8"
};

struct MethodOrigins {
  std::map<int32_t, std::vector<int64_t>> handles;  // by instruction
  std::map<int32_t, std::string> delegates;         // the backend of each delegate call
  std::map<int64_t, Origin> origins;                // by debug handle
  std::vector<std::string> input_names;
};

struct EtRecord {
  std::string path;
  std::map<std::string, MethodOrigins> methods;
};

bool is_etrecord(const std::string& path);
EtRecord read_etrecord(const std::string& path);

}  // namespace modelwhy::executorch
