// libFuzzer's target. It saves each input as files and calls a command on them, as `main` does.
// fuzz.py sets what those are:
//
//   MODELWHY_FUZZ_FILES   paths, between spaces; an input holds their contents between separators
//   MODELWHY_FUZZ_CALLS   command lines, between semicolons; an input's size chooses one
//
// Besides what the sanitizers find, it is a fault to throw anything but an Error that names a file,
// or the refusal of a repair.

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/parse.h"
#include "tasks/fix.h"

namespace modelwhy {
namespace {

constexpr std::string_view kSeparator = "<next file>";
constexpr std::string_view kFolder = "given/";

std::vector<std::string> setting(const char* name, char separator) {
  const char* value = std::getenv(name);
  if (value == nullptr) fail("{} is not set; start this through fuzz.py", name);
  return split(value, separator);
}

std::vector<std::unique_ptr<Command>> parse_calls() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const std::string& call : setting("MODELWHY_FUZZ_CALLS", ';')) {
    std::vector<std::string> words = split("modelwhy " + call, ' ');
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    commands.push_back(parse_command(static_cast<int>(arguments.size()), arguments.data()));
  }
  return commands;
}

void save(std::string_view input) {
  static const std::vector<std::string> paths = setting("MODELWHY_FUZZ_FILES", ' ');
  for (const std::string& path : paths) {
    const std::string_view contents = input.substr(0, input.find(kSeparator));
    std::filesystem::create_directories(std::filesystem::path(path).parent_path());
    std::filesystem::remove(path);
    if (!contents.empty()) write_file(path, {Bytes::copy(contents.data(), contents.size())});
    input.remove_prefix(std::min(input.size(), contents.size() + kSeparator.size()));
  }
}

void try_input(std::string_view input) {
  static const std::vector<std::unique_ptr<Command>> commands = parse_calls();
  save(input);
  try {
    run_command(*commands[input.size() % commands.size()]);
  } catch (const CheckFailed&) {  // such as for weights that fp16 cannot hold
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(kFolder) == std::string_view::npos) throw;
  }
}

}  // namespace
}  // namespace modelwhy

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  modelwhy::try_input({data, size});
  return 0;
}
