// Seatbelt, the sandbox of macOS, which binds all threads. This has not been run on a Mac.
// macOS does not enforce limits on memory, so there the cap is the parent's watch
// (src/device/child).

#include <fcntl.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <vector>

#include "sandbox.h"

// In libSystem, without a header. Browsers confine their own processes with it.
extern "C" int sandbox_init_with_parameters(const char* profile, uint64_t flags,
                                            const char* const parameters[], char** error);

namespace {

// The services and drivers are those through which Core ML reaches the GPU and the Neural Engine.
constexpr const char* kProfile = R"(
(version 1)
(deny default)
(allow file-read-metadata sysctl-read iokit-get-properties)
(allow signal process-info* (target self))
(allow file-read* file-map-executable
  (subpath "/System/Library") (subpath "/System/Cryptexes")
  (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/Library/GPUBundles")
  (subpath "/usr/lib") (subpath "/usr/share"))
(allow file-read* (literal "/") (subpath "/dev/fd") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null"))
(allow mach-lookup
  (global-name "com.apple.appleneuralengine" "com.apple.bsd.dirhelper"
    "com.apple.system.notification_center" "com.apple.system.opendirectoryd.libinfo")
  (xpc-service-name "com.apple.MTLCompilerService"))
(allow ipc-posix-shm-read* (ipc-posix-name "apple.shm.notification_center"))
(allow ipc-posix-shm (ipc-posix-name-prefix "/__KMP_REGISTERED_LIB_")) ; PyTorch's OpenMP
(allow iokit-open
  (iokit-connection "IOAccelerator")
  (iokit-user-client-class "AGXDeviceUserClient" "IOSurfaceRootUserClient"
    "IOSurfaceAcceleratorClient" "H11ANEInDirectPathClient" "H1xANELoadBalancerDirectPathClient"
    "AppleVirtIONeuralEngineDeviceUserClient"))
)";

class Profile {
 public:
  // A rule holds a path without links, as a parameter, so that it needs no quoting.
  void allow(const char* operations, const char* path) {
    const int file = open(path, O_EVTONLY | O_CLOEXEC);
    if (file < 0) return;
    if (std::array<char, MAXPATHLEN> real{}; fcntl(file, F_GETPATH, real.data()) == 0) {
      const std::string name = "PATH" + std::to_string(parameters_.size());
      text_ += std::string("(allow ") + operations + " (subpath (param \"" + name + "\")))\n";
      parameters_.insert(parameters_.end(), {name, real.data()});
    }
    close(file);
  }

  bool enter() const {
    std::vector<const char*> words;
    for (const std::string& word : parameters_) words.push_back(word.c_str());
    words.push_back(nullptr);
    char* error = nullptr;
    return sandbox_init_with_parameters(text_.c_str(), 0, words.data(), &error) == 0;
  }

 private:
  std::string text_ = kProfile;
  std::vector<std::string> parameters_;  // names and values in turn
};

}  // namespace

const char* modelwhy_confine(const char* const* readable, const char* home, uint64_t memory_bytes) {
  const rlimit file_size{memory_bytes, memory_bytes};
  setrlimit(RLIMIT_FSIZE, &file_size);  // fails only if it is lower already

  // An extension lends a file to a service, such as the Neural Engine's compiler.
  constexpr const char* kReadAndWrite = "file-read* file-write* file-issue-extension";
  Profile profile;
  for (; *readable != nullptr; ++readable)
    profile.allow("file-read* file-map-executable", *readable);
  if (home != nullptr) profile.allow(kReadAndWrite, home);
  // With this variable, the system's folders for temporary files and caches are the runner's own.
  if (const char* suffix = std::getenv("DIRHELPER_USER_DIR_SUFFIX")) {
    for (const int folder : {_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR}) {
      std::array<char, MAXPATHLEN> path{};
      confstr(folder, path.data(), path.size());
      if (std::string(path.data()).find(suffix) != std::string::npos)
        profile.allow(kReadAndWrite, path.data());
    }
  }
  return profile.enter() ? nullptr : "macOS refused the sandbox, as it does inside another one";
}
