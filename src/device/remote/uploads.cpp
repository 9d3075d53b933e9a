#include "device/remote/uploads.h"

#include <filesystem>

#include "base/progress.h"
#include "base/sha256.h"
#include "base/text.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;

fs::file_time_type last_change_of(const std::string& path) {
  std::error_code gone;
  return fs::last_write_time(path, gone);
}

}  // namespace

std::string Uploads::of_file(const std::string& path) {
  // A file system's clock is coarse, so a file that is younger may change again at the same time.
  constexpr std::chrono::seconds kSettled{2};
  const fs::file_time_type changed = last_change_of(path);
  const bool is_settled = fs::file_time_type::clock::now() - changed > kSettled;
  const Bytes content = within(path, [&] { return Bytes::map_file(path); });
  const std::string state = fmt::format(
      "{} {} {}", static_cast<int64_t>(changed.time_since_epoch().count()), content.size(), path);
  const auto known = names_.find(state);
  std::string name = known != names_.end() ? known->second : sha256_hex(content);
  if (is_settled) names_[state] = name;
  if (!send(name, content)) return name;
  if (last_change_of(path) != changed) link_.fault(path + " changed while it was being sent");
  link_.ask({"keep"});
  return name;
}

std::string Uploads::of_bytes(const Bytes& content) {
  std::string name = sha256_hex(content);
  if (send(name, content)) link_.ask({"keep"});
  return name;
}

bool Uploads::send(const std::string& name, const Bytes& content) {
  constexpr uint64_t kPieceBytes = 16 << 20;
  const uint64_t size = content.size();
  if (link_.ask({"want", {{"name", name}, {"size", size}}}).fields["has"] == true) return false;
  std::optional<Progress> progress;
  if (size > kPieceBytes) progress.emplace("Sending the model to the device");
  for (uint64_t done = 0; done < size; done += kPieceBytes) {
    if (progress) {
      progress->step(fmt::format("{} of {}", format_bytes(static_cast<double>(done)),
                                 format_bytes(static_cast<double>(size))));
    }
    link_.ask({.action = "write",
               .bytes = {content.slice(done, std::min(kPieceBytes, size - done), "a model")}});
  }
  sent_bytes_ += size;
  return true;
}

}  // namespace modelwhy
