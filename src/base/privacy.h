#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reports are attached to public issues, so they name no person and no private folder.
namespace modelwhy {

// With "~" for this user's home folder and "~user" for anyone else's, as Linux, macOS or Windows
// spells it. It is safe for any text, as an op's name that only looks like a path is kept.
std::string without_private_folders(std::string_view text);
// The same, and printable. Every report passes its text through one of the two.
std::string reportable(std::string_view text);

// Cuts each absolute path in the text to its file's name, or for an installed Python package to
// what follows site-packages: "f (/srv/app/net.py:8)" gives "f (net.py:8)".
std::string with_short_paths(std::string_view text);

// While it lives, without_private_folders() also cuts to its last name each of these paths, and
// each that ends in the name of a source file, a library or a model.
class HiddenFolders {
 public:
  explicit HiddenFolders(const std::vector<std::string>& paths);
  ~HiddenFolders();
  HiddenFolders(const HiddenFolders&) = delete;
  HiddenFolders& operator=(const HiddenFolders&) = delete;

 private:
  std::optional<std::vector<std::string>> outer_;
};

}  // namespace modelwhy
