#include <regex>

#include "base/error.h"
#include "base/text.h"
#include "cli/flags.h"

namespace modelwhy {
namespace {

void add_shape(const std::string& text, InputOptions& inputs) {
  std::smatch parts;
  if (!std::regex_match(text, parts, std::regex(R"((.+)=(\d{1,9}(x\d{1,9})*))")))
    fail("--shape: '{}' is not like NAME=1x3x256x256", text);
  Ints& shape = inputs.shapes[parts[1]] = {};
  for (const std::string& size : split(parts[2].str(), 'x')) shape.push_back(std::stoll(size));
}

}  // namespace

Flags input_flags(ModelOptions& model) {
  return {{"--inputs", "FILE", "Inputs saved with numpy.savez, in order (default: made up)",
           store(model.inputs.npz_path)},
          {.name = "--shape",
           .value = "NAME=SHAPE",
           .help = "The size of a flexible input, such as image=1x3x256x256 (default: Core ML's "
                   "default, ExecuTorch's largest)",
           .take = [&](const std::string& text) { add_shape(text, model.inputs); },
           .repeated = true,
           .excludes = "--inputs"}};
}

}  // namespace modelwhy
