// An ETRecord is a zip archive. Its weights and inputs are pickles, which are never opened. These
// members are JSON:
//
//   debug_handle_map                        {"forward": {"0": 1, "2": [3, 4, 5]}}
//   delegate_map                            {"forward": {"2": {"name": "XnnpackBackend"}}}
//   edge_dialect_exported_program/forward   the graph before lowering, whose nodes have `metadata`

#include "traces/executorch/etrecord.h"

#include <algorithm>
#include <filesystem>

#include "base/privacy.h"
#include "base/text.h"
#include "base/zip.h"
#include "traces/checked_json.h"

namespace modelwhy::executorch {
namespace {

using coreml::Json;

// Python's json writes infinities and NaNs as bare words, which JSON lacks.
std::string with_null_for_non_finite(std::string_view text) {
  std::string json;
  json.reserve(text.size());
  bool is_in_string = false;
  while (!text.empty()) {
    size_t length = is_in_string && text[0] == '\\' ? 2 : 1;
    std::string_view piece = text.substr(0, length);
    if (text[0] == '"') is_in_string = !is_in_string;
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (is_in_string) break;
      if (text.starts_with(word)) std::tie(piece, length) = std::pair("null", word.size());
    }
    json += piece;
    text.remove_prefix(std::min(length, text.size()));
  }
  return json;
}

// "L__self__,,M;L__self__blocks.0,blocks.0,Block": a key, a path and a class for each level. A loop
// over `layers[:4]` puts "slice(None, 4, None)" into the first two.
std::string module_in(const std::string& stack) {
  std::vector<std::string> fields;
  for (const std::string& piece : split(stack.substr(stack.rfind(';') + 1), ',')) {
    if (piece.starts_with(' ') && !fields.empty()) {
      fields.back() += "," + piece;
    } else {
      fields.push_back(piece);
    }
  }
  if (fields.size() < 3) return "";
  std::vector<std::string> names = split(fields[1], '.');
  std::erase_if(names, [](const std::string& name) { return name.starts_with("slice(None,"); });
  return join(names, ".");
}

// Frames of PyTorch, of ExecuTorch's passes, and of code that they generate.
bool is_of_exporter(std::string_view file) {
  constexpr std::string_view kFolders[] = {
      "-packages/torch/", "/torch/nn/", "/torch/_",          "/torch/fx/",           "/torch/ao/",
      "/torch/export/",   "/torchao/",  "/executorch/exir/", "/executorch/backends/"};
  return file.starts_with("<eval_with_key>") || file.starts_with("torch/") ||
         std::ranges::any_of(kFolders, [&](std::string_view folder) {
           return file.find(folder) != std::string_view::npos;
         });
}

// The innermost `File "model.py", line 8` that the model's author could change: the line that calls
// a Linear says more than the one inside it. A model of nothing but PyTorch's layers gets theirs.
std::string source_in(const std::string& trace) {
  constexpr std::string_view kFile = "File \"";
  constexpr std::string_view kLine = "\", line ";
  std::string of_author;
  std::string of_layer;
  for (const std::string& line : split(trace, '\n')) {
    const size_t start = line.find(kFile);
    const size_t end = line.find(kLine, start);
    if (end == std::string::npos || end < start + kFile.size()) continue;
    std::string file = line.substr(start + kFile.size(), end - start - kFile.size());
    std::ranges::replace(file, '\\', '/');
    const std::string place =
        fmt::format("{}:{}", file, std::strtol(line.c_str() + end + kLine.size(), nullptr, 10));
    if (!is_of_exporter(file)) of_author = place;
    if (file.find("/torch/nn/") != std::string::npos) of_layer = place;
  }
  return with_short_paths(of_author.empty() ? of_layer : of_author);
}

// "executorch.exir.dialects.edge.ops.aten.add.Tensor" gives "add".
std::string type_in(const std::string& target) {
  const std::vector<std::string> names = split(target, '.');
  return names.size() < 2 ? target : names[names.size() - 2];
}

// Branches and loops hold graphs of their own, so every object is looked at.
void add_origins(const Json& program, MethodOrigins& method) {
  for (std::vector<const Json*> pending = {&program}; !pending.empty();) {
    const Json& item = *pending.back();
    pending.pop_back();
    for (const Json& child : item) {
      if (child.is_structured()) pending.push_back(&child);
    }
    if (!item.contains("target") || !item.contains("metadata")) continue;
    const Json& metadata = item["metadata"];
    if (!metadata.contains("debug_handle")) continue;
    const std::string handle = metadata["debug_handle"];
    Origin& origin = method.origins[std::strtoll(handle.c_str(), nullptr, 10)];
    origin.targets.push_back(type_in(item["target"]));
    if (origin.module.empty()) origin.module = module_in(metadata.value("nn_module_stack", ""));
    if (origin.source.empty()) origin.source = source_in(metadata.value("stack_trace", ""));
  }
}

// An input is {"user_input": {"arg": {"as_tensor": {"name": "mask"}}}}, or a constant with a name.
std::vector<std::string> input_names_in(const Json& program) {
  const Json::json_pointer specs("/graph_module/signature/input_specs");
  std::vector<std::string> names;
  if (!program.contains(specs)) return names;
  for (const Json& spec : program[specs]) {
    if (spec.contains("user_input"))
      names.push_back(spec.value(Json::json_pointer("/user_input/arg/as_tensor/name"), ""));
    if (spec.contains("constant_input"))
      names.push_back(spec.value(Json::json_pointer("/constant_input/name"), ""));
  }
  return names;
}

// One handle, or a list.
std::vector<int64_t> handles_in(const Json& entry) {
  std::vector<int64_t> handles;
  for (const Json& handle : entry) {
    if (handle.is_number_integer()) handles.push_back(handle);
  }
  return handles;
}

void add_delegate(MethodOrigins& method, int32_t instruction, const Json& entry) {
  method.delegates[instruction] = entry.at("name");
  if (!entry.contains("delegate_map") || !entry["delegate_map"].is_object()) return;
  for (const auto& [node, handles] : entry["delegate_map"].items()) {
    if (node.find_first_not_of("0123456789") != std::string::npos) continue;
    const auto number = static_cast<int32_t>(std::strtol(node.c_str(), nullptr, 10));
    method.node_handles[{instruction, number}] = handles_in(handles);
  }
}

template <typename Reader>
void read_member(Zip& archive, const std::string& name, Reader reader) {
  const Zip::Member* member = archive.find(name);
  if (member == nullptr) fail("is an ETRecord without its {}", name);
  within(name, [&] {
    read_shallow_json(with_null_for_non_finite(archive.read(*member).text()), reader);
  });
}

template <typename Take>
void for_each_instruction(Zip& archive, const std::string& member, EtRecord& record, Take take) {
  read_member(archive, member, [&](const Json& methods) {
    for (const auto& [name, instructions] : methods.items()) {
      if (instructions.empty()) continue;
      MethodOrigins& method = record.methods[name];
      for (const auto& [number, entry] : instructions.items())
        take(method, static_cast<int32_t>(std::strtol(number.c_str(), nullptr, 10)), entry);
    }
  });
}

}  // namespace

bool is_etrecord(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return false;
  constexpr size_t kFirstName = 30;  // the size of a zip's local header
  return within(path, [&] { return Bytes::map_file(path).has_at(kFirstName, "ETRECORD_V0"); });
}

EtRecord read_etrecord(const std::string& path) {
  return within(path, [&] {
    Zip archive(Bytes::map_file(path));
    EtRecord record{.path = path};
    for_each_instruction(archive, "debug_handle_map", record,
                         [](MethodOrigins& method, int32_t instruction, const Json& entry) {
                           method.handles[instruction] = handles_in(entry);
                         });
    for_each_instruction(archive, "delegate_map", record, add_delegate);
    for (auto& entry : record.methods) {
      // Older releases keep one graph, that of `forward`, without its name.
      std::string member = "edge_dialect_exported_program";
      if (archive.find(member + "/" + entry.first) != nullptr ||
          (record.methods.size() > 1 && entry.first != "forward"))
        member += "/" + entry.first;
      if (archive.find(member) == nullptr) continue;
      read_member(archive, member, [&](const Json& program) {
        add_origins(program, entry.second);
        entry.second.input_names = input_names_in(program);
      });
    }
    return record;
  });
}

}  // namespace modelwhy::executorch
