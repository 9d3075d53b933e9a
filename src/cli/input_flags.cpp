#include <filesystem>
#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "cli/flags.h"
#include "traces/executorch/etrecord.h"

namespace modelwhy {
namespace {

// A file that exists is that file, whatever its name holds.
void add_inputs_file(const std::string& text, InputOptions& inputs) {
  const size_t sign = text.find_first_of("=/");
  std::error_code unreadable;
  if (sign == std::string::npos || sign == 0 || text[sign] != '=' ||
      std::filesystem::exists(std::filesystem::symlink_status(text, unreadable))) {
    if (!std::exchange(inputs.npz_path, text).empty())
      fail("--inputs: give one file, or say which method each is for, as in encoder=FILE");
    return;
  }
  if (sign + 1 == text.size()) fail("--inputs: '{}' is not like METHOD=FILE", text);
  if (!inputs.method_files.emplace(text.substr(0, sign), text.substr(sign + 1)).second)
    fail("--inputs names '{}' twice", text.substr(0, sign));
}

void add_input_names(const std::string& path, InputOptions& inputs) {
  inputs.names_path = path;
  for (const auto& [name, method] : executorch::read_etrecord(path).methods)
    inputs.names[name] = method.input_names;
}

}  // namespace

void add_shape(std::string_view flag, const std::string& text,
               std::map<std::string, Ints>& shapes) {
  std::smatch parts;
  if (!std::regex_match(text, parts, std::regex(R"((.+)=(\d{1,9}(x\d{1,9})*))")))
    fail("{}: '{}' is not like NAME=1x3x256x256", flag, text);
  Ints& shape = shapes[parts[1]] = {};
  for (const std::string& size : split(parts[2].str(), 'x')) shape.push_back(std::stoll(size));
}

Flags input_flags(ModelOptions& model) {
  InputOptions& inputs = model.inputs;
  return {{.name = "--inputs",
           .value = "[METHOD=]FILE",
           .help = "Inputs saved with numpy.savez or numpy.save, or a folder of such files, for "
                   "one method or for each that "
                   "they fit. A first axis may hold many samples (default: made up)",
           .take = [&](const std::string& text) { add_inputs_file(text, inputs); },
           .repeated = true},
          {.name = "--shape",
           .value = "[METHOD:]NAME=SHAPE",
           .help = "The size of a flexible input, such as image=1x3x256x256 (default: Core ML's "
                   "default, ExecuTorch's largest)",
           .take = [&](const std::string& text) { add_shape("--shape", text, inputs.shapes); },
           .repeated = true},
          {"--etrecord", "FILE", "An ETRecord, for the names of the inputs of a .pte",
           [&](const std::string& path) { add_input_names(path, inputs); }}};
}

}  // namespace modelwhy
