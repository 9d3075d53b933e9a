#include "base/places.h"

#include "base/limits.h"

namespace modelwhy {
namespace {

namespace fs = std::filesystem;

fs::path real_place(const fs::path& path) {
  std::error_code error;
  fs::path whole = fs::absolute(link_target(path), error);
  const fs::path real = fs::weakly_canonical(whole, error);
  if (error) return whole;
  return real.has_filename() ? real : real.parent_path();
}

void add_tree(const fs::path& root, std::vector<fs::path>& parts) {
  constexpr int kDeepest = 6;  // which ends a loop of links
  parts.push_back(root);
  std::error_code error;
  const auto options = fs::directory_options::follow_directory_symlink |
                       fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(root, options, error);
       !error && entry != fs::end(entry) && std::ssize(parts) < kMostZipEntries;
       entry.increment(error)) {
    parts.push_back(entry->path());
    std::error_code dangling;
    const bool leads_up = entry->is_symlink(dangling) && lies_in(root, entry->path());
    if (leads_up) parts.pop_back();
    if (leads_up || entry.depth() == kDeepest) entry.disable_recursion_pending();
  }
}

}  // namespace

std::string link_target(const std::string& path) {
  constexpr int kMostLinks = 40;  // as in Linux
  fs::path place = path;
  std::error_code error;
  for (int i = 0; i < kMostLinks && fs::is_symlink(place, error); ++i) {
    place = place.parent_path() / fs::read_symlink(place, error);
    if (!place.has_filename()) place = place.parent_path();
  }
  return place;
}

bool lies_in(const fs::path& inner, const fs::path& outer) {
  const fs::path real_outer = real_place(outer);
  std::error_code missing;
  for (fs::path path = real_place(inner);; path = path.parent_path()) {
    if (path == real_outer || fs::equivalent(path, outer, missing)) return true;
    if (!path.has_relative_path()) return false;
  }
}

std::vector<fs::path> parts_of(const std::vector<std::string>& inputs) {
  std::vector<fs::path> parts;
  std::error_code missing;
  for (const fs::path input : inputs) {
    if (input.empty()) continue;
    add_tree(input, parts);
    if (input.extension() != ".mlmodel" && input.extension() != ".mil") continue;
    const fs::path folder = fs::absolute(input, missing).lexically_normal().parent_path();
    if (fs::is_directory(folder / "weights", missing)) {
      for (const auto& entry : fs::directory_iterator(folder / "weights", missing)) {
        if (entry.path().extension() == ".bin") parts.push_back(entry.path());
      }
    }
    for (fs::path up = folder; up.has_relative_path(); up = up.parent_path()) {
      if (up.extension() == ".mlpackage" || up.extension() == ".mlmodelc") add_tree(up, parts);
    }
  }
  return parts;
}

}  // namespace modelwhy
