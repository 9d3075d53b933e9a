#include "device/runner_home.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>

#include "base/error.h"
#include "base/warden.h"

namespace modelwhy {
namespace {

// macOS keeps three more folders for each user. With DIRHELPER_USER_DIR_SUFFIX, a process gets a
// folder of that name in each of them in their place.
std::vector<std::string> user_folders_of_the_system() {
  std::vector<std::string> folders;
#ifdef __APPLE__
  for (const int kind :
       {_CS_DARWIN_USER_DIR, _CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR}) {
    std::array<char, PATH_MAX> path{};
    if (confstr(kind, path.data(), path.size()) > 0) folders.emplace_back(path.data());
  }
#endif
  return folders;
}

}  // namespace

RunnerHome::RunnerHome() {
  std::error_code error;
  std::filesystem::create_directory(path_, error);
  if (error) fail("{}: cannot be written: {}", path_, error.message());
  path_ = std::filesystem::absolute(path_);
  for (const std::filesystem::path folder : user_folders_of_the_system())
    warden::remove_if_killed(system_folders_.emplace_back(folder / name()));
}

RunnerHome::~RunnerHome() {
  for (const std::string& folder : system_folders_) {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
    warden::forget(folder);
  }
}

std::string RunnerHome::add(const std::string& name, const Bytes& content) {
  const std::filesystem::path file = std::filesystem::path(path_) / name;
  std::error_code shows_in_the_write;
  std::filesystem::create_directories(file.parent_path(), shows_in_the_write);
  write_file(file, {content});
  return file;
}

// No other run has it.
std::string RunnerHome::name() const {
  return std::filesystem::path(path_).parent_path().filename();
}

// HOME itself is changed by the runner, since Python finds the user's packages by it.
std::vector<std::string> RunnerHome::variables() const {
  return {"TMPDIR=" + path_, "CFFIXED_USER_HOME=" + path_, "DIRHELPER_USER_DIR_SUFFIX=" + name()};
}

}  // namespace modelwhy
