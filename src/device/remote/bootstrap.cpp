// Each script is one compound command, so the shell has read all of it before it does anything.
// Nothing more is sent until the script asks, and one that takes bytes never returns to the shell's
// prompt, where they would be read as commands.

#include "device/remote/bootstrap.h"

#include <algorithm>
#include <filesystem>

#include "base/progress.h"
#include "base/sha256.h"
#include "base/text.h"
#include "device/locate.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;

// Android's shell user has no home. The facts are in the forms that Chip::of reads.
constexpr const char* kSurvey = R"sh({
umask 077
if [ -w /data/local/tmp ]; then root="/data/local/tmp/modelwhy-$(id -u)"
else root="${XDG_CACHE_HOME:-$HOME/.cache}/modelwhy-device"; fi
echo; echo modelwhy:begin
echo "uname:$(uname -s) $(uname -m)"
cpu=/sys/devices/system/cpu
grep -sH . $cpu/cpu[0-9]*/cpu_capacity $cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq \
  /sys/class/thermal/*/type
grep -sE '^(processor|model name|CPU implementer|CPU part)' /proc/cpuinfo
grep -sE -m1 '^(Features|flags)' /proc/cpuinfo
grep -s ^PRETTY_NAME= /etc/os-release | tr -d '"' | tr = :
echo "board:$(tr -d '\000' </sys/firmware/devicetree/base/model)"
if command -v getprop; then
  for name in product.manufacturer product.model soc.manufacturer soc.model board.platform \
    build.version.release; do echo "ro.$name:$(getprop ro.$name)"; done
fi
if command -v sw_vers; then
  echo "macos:$(sw_vers -productVersion)"
  /usr/sbin/sysctl machdep.cpu.brand_string hw.model hw.perflevel0 hw.perflevel1
fi
echo; echo modelwhy:end
} </dev/null 2>/dev/null
)sh";

// The runner uses the device's C library if it can, as an app there would: the speed of small
// copies differs by a fifth between releases of glibc. Otherwise it takes the one that comes with
// it.
constexpr const char* kInstall = R"sh({{
mkdir -p "$root" || exit 1
if [ -L "$root" ] || [ ! -O "$root" ]; then
  echo "$root is a link or another user's, and so is not used" >&2; exit 1
fi
chmod 700 "$root" && mkdir -p "$root/kits" "$root/files" "$root/tmp" || exit 1
kit="$root/kits/{hash}"
for name in {names}; do [ -s "$kit/$name" ] || is_missing=yes; done
if [ -n "$is_missing" ]; then
  part="$root/tmp/kit-$$"
  trap 'rm -rf "$part"' EXIT
  trap 'exit 1' HUP INT PIPE TERM
  take() {{
    echo modelwhy:send
    head -c "$2" >"$part/$1" && [ $(wc -c <"$part/$1") -eq "$2" ] || exit 1
  }}
  rm -rf "$kit"
  mkdir -p "$part/runners" "$part/glibc" || exit 1
{takes}
  chmod -R 700 "$part" || exit 1
  [ -d "$kit" ] || mv "$part" "$kit" || exit 1
  rm -rf "$part"
  trap - EXIT HUP INT PIPE TERM
fi
unset LD_PRELOAD
export TMPDIR="$root/tmp"
case $("$kit/modelwhy-run" 2>&1 </dev/null) in
  *"not by hand"*) ;;
  *) [ -f "$kit/glibc/ld.so" ] && set -- "$kit/glibc/ld.so" --library-path "$kit/glibc" ;;
esac
exec ${{1+"$@"}} "$kit/modelwhy-agent" "$root" "$kit" ${{1+"$@"}}
exit 1
}}
)sh";

constexpr const char* kClear = R"sh({
size=$(du -sk "$root" 2>/dev/null)
rm -rf "$root" || exit 1
echo "modelwhy:${size:-0}"
exit
} </dev/null
)sh";

struct KitFile {
  std::string name;
  Bytes content;
};

std::vector<KitFile> kit_for(const std::string& platform) {
  std::vector<KitFile> files;
  const auto add = [&](const fs::path& folder, const std::string& prefix) {
    for (const auto& entry : fs::directory_iterator(folder)) {
      if (!entry.is_regular_file()) continue;
      files.push_back({prefix + entry.path().filename().string(),
                       within(entry.path(), [&] { return Bytes::map_file(entry.path()); })});
    }
  };
  const fs::path programs = own_folder() / "devices" / platform;
  if (!fs::exists(programs / "modelwhy-agent")) return {};
  add(programs, "");
  if (fs::exists(programs / "glibc")) add(programs / "glibc", "glibc/");
  add(own_folder() / "runners", "runners/");
  std::ranges::sort(files, {}, &KitFile::name);
  return files;
}

}  // namespace

Chip survey(Link& link) {
  std::vector<std::string> facts;
  link.tell_shell(kSurvey);
  link.hear_shell();
  link.hear_shell(&facts);
  return Chip::of(facts);
}

uint64_t start_agent(Link& link, const Chip& chip) {
  constexpr size_t kHashDigits = 24;
  if (chip.platform.empty()) {
    link.fault(
        fmt::format("is {}, and modelwhy runs on Linux and Android with aarch64 or x86-64, and "
                    "macOS with arm64",
                    chip.uname));
  }
  const std::vector<KitFile> files = kit_for(chip.platform);
  if (files.empty()) {
    link.fault(fmt::format(
        "needs the runner for {}; install the package modelwhy-devices, as docs/device.md says",
        chip.platform));
  }
  std::string names;
  std::string takes;
  std::string hashes;
  for (const auto& [name, content] : files) {
    names += shell_quoted(name) + " ";
    takes += fmt::format("take {} {}\n", shell_quoted(name), content.size());
    hashes += name + sha256_hex(content);
  }
  const std::string hash = sha256_hex(Bytes::copy(hashes.data(), hashes.size()));
  link.tell_shell(fmt::format(kInstall, fmt::arg("hash", hash.substr(0, kHashDigits)),
                              fmt::arg("names", names), fmt::arg("takes", takes)));
  uint64_t sent = 0;
  for (size_t next = 0; link.hear_shell() == "send" && next < files.size(); ++next) {
    const Progress progress("Sending the runner to the device");
    link.tell_shell(files[next].content.text());
    sent += files[next].content.size();
  }
  link.begin_pulse();
  return sent;
}

uint64_t clear_device(Link& link) {
  constexpr uint64_t kBlock = 1024;
  link.tell_shell(kClear);
  return std::strtoull(link.hear_shell().c_str(), nullptr, 10) * kBlock;
}

}  // namespace modelwhy
