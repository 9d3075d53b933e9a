#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

// What a file is, when it is not what was wanted. A verdict goes after the file's name, and says
// what to do about it: "is a Git LFS pointer; run `git lfs pull` to get the file".
namespace modelwhy {

// Of a kind that modelwhy reads nowhere: another runtime's model, or what a failed download left.
std::optional<std::string> foreign_verdict(const Bytes& file);

bool is_core_ai_model(const std::string& folder);

// The same for a model that is a folder, or for a folder that holds one.
std::optional<std::string> folder_verdict(const std::string& path);

// Of any file that the reader at hand has turned down, if its kind is known.
std::optional<std::string> verdict_on(const Bytes& file);

// Fails if `path` is a symbolic link that leads nowhere, as in a snapshot of the Hugging Face cache
// that was copied without its blobs. "No such file" would puzzle someone who can see the name.
void require_target(const std::string& path);

// Fails with the cause if `path` cannot be read or is of a foreign kind.
Bytes map_input(const std::string& path);

inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

}  // namespace modelwhy
