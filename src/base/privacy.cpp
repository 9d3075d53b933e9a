#include "base/privacy.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <optional>

#include "base/text.h"

namespace modelwhy {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr std::string_view kSlashes = "/\\";
// What stands around a path in a message, a frame's name or a command.
constexpr std::string_view kAroundPath = " \t\r\n\"'`()[]{}<>=,;|@";

std::optional<std::vector<std::string>> hidden_paths;  // set while a HiddenFolders lives

bool is_among(char c, std::string_view set) { return set.find(c) != kAbsent; }

bool is_slash_at(std::string_view text, size_t at) {
  return at < text.size() && is_among(text[at], kSlashes);
}

bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }

// Whether a path that is not inside the working folder starts at `at`: "/a", "C:\a", "\\host\a",
// "../a" or "file:///a". In "error:/a" one does, and in "https://a" none.
bool starts_path(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at);
  const char before = at == 0 ? ' ' : text[at - 1];
  if (before == ':' ? rest.starts_with("//") : !is_among(before, kAroundPath)) return false;
  if (rest.size() < 3) return false;
  return (is_slash_at(rest, 0) && !is_among(rest[1], kAroundPath)) || rest.starts_with("file:/") ||
         (is_slash_at(rest, 2) &&
          (rest.starts_with("..") || (is_letter(rest[0]) && rest[1] == ':')));
}

// The path at `start`, as the ends of its names. A folder's name may hold spaces and brackets, so
// it reaches to the next slash, unless a line's number, a quote or another path comes first.
std::vector<size_t> name_ends(std::string_view text, size_t start) {
  std::vector<size_t> ends;
  size_t name = text.find_first_of(kSlashes, start);
  while ((name = text.find_first_not_of(kSlashes, name)) != kAbsent) {
    size_t end = name;
    while (end < text.size() && !is_among(text[end], "/\\\"\n;|<>:")) ++end;
    const bool is_drive = end == name + 1 && text.substr(end).starts_with(':');  // "file:///C:/a"
    if (is_drive && is_slash_at(text, end + 1)) ++end;
    const size_t space = text.substr(name, end - name).rfind(' ');
    const bool starts_another = space != kAbsent && (starts_path(text, name + space + 1) ||
                                                     is_among(text[end - 1], " '(`=~"));
    if (!is_slash_at(text, end) || starts_another) {
      ends.push_back(
          name + std::min(text.substr(name, end - name).find_first_of(kAroundPath), end - name));
      break;
    }
    ends.push_back(name = end);
  }
  return ends;
}

std::string_view name_before(std::string_view text, size_t end) {
  const size_t first = text.find_last_of(kSlashes, end - 1) + 1;
  return text.substr(first, end - first);
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

size_t own_home_length(std::string_view path) {
  static const std::string home = [] {
    const std::string given = variable("HOME");
    return given.substr(0, given.find_last_not_of('/') + 1);
  }();
  if (home.empty() || !path.starts_with(home)) return 0;
  const bool ends_there = path.size() == home.size() || is_among(path[home.size()], "/:") ||
                          is_among(path[home.size()], kAroundPath);
  return ends_there ? home.size() : 0;
}

// Where the last folder that bears a person's name ends in the path at `start`, or 0.
size_t home_end(std::string_view text, size_t start, const std::vector<size_t>& ends) {
  static const std::string login = variable("USER");
  size_t found = 0;
  for (size_t i = 0; i < ends.size(); ++i) {
    const std::string_view name = name_before(text, ends[i]);
    const std::string_view parent = i == 0 ? "" : name_before(text, ends[i - 1]);
    // A layer of a converted model may be named "/users/Gather", so "users" needs more to show.
    const bool has_homes =
        parent == "home" || parent == "homes" || parent == "Users" ||
        parent == "Documents and Settings" ||
        (lower_case(parent) == "users" &&
         (text[start] != '/' || (i == 2 && name_before(text, ends[0]) == "data")));
    const bool is_folder = i + 1 < ends.size();
    if (name == "$USER") continue;
    if (has_homes || (is_folder && name == login && login != "root")) found = ends[i];
  }
  return found;
}

// Where the part of a path that finds its file starts: the name, or the package that it is in.
size_t short_start(std::string_view text, const std::vector<size_t>& ends) {
  for (size_t i = ends.size() - 1; i-- > 0;) {
    const std::string_view name = name_before(text, ends[i]);
    if (name == "site-packages" || name == "dist-packages")
      return text.find_first_not_of(kSlashes, ends[i]);
  }
  return ends.back() - name_before(text, ends.back()).size();
}

// As no op is named.
bool is_file_name(std::string_view name) {
  static const std::vector<std::string> endings = split(
      "py so dylib dll h cc cpp m mm swift pte ptd mlmodel mlmodelc mlpackage mil bin json npz",
      ' ');
  name = name.substr(0, name.find_last_not_of(".0123456789") + 1);  // "libc.so.6", or a full stop
  const size_t dot = name.rfind('.');
  return dot != kAbsent && std::ranges::count(endings, name.substr(dot + 1)) > 0;
}

// Where to go on in the text, to leave out the folders of the path at `start`. Else `start`.
size_t past_hidden_folders(std::string_view text, size_t start, const std::vector<size_t>& ends) {
  if (!hidden_paths) return start;
  for (const std::string& path : *hidden_paths) {
    if (text.substr(start).starts_with(path)) return start + path.rfind('/') + 1;
  }
  return is_file_name(name_before(text, ends.back())) && home_end(text, start, ends) != ends.back()
             ? short_start(text, ends)
             : start;
}

// Calls `replace(start, ends, result)` for each path. That returns where to go on.
template <typename Replace>
std::string with_paths_replaced(std::string_view text, Replace replace) {
  if (text.find_first_of(kSlashes) == kAbsent) return std::string(text);
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const std::vector<size_t> ends =
        starts_path(text, at) ? name_ends(text, at) : std::vector<size_t>();
    if (ends.empty()) {
      result += text[at++];
    } else {
      at = replace(at, ends, result);
    }
  }
  return result;
}

}  // namespace

std::string without_private_folders(std::string_view text) {
  return with_paths_replaced(text, [&](size_t start, const auto& ends, std::string& result) {
    if (const size_t kept = past_hidden_folders(text, start, ends); kept > start) return kept;
    if (const size_t length = own_home_length(text.substr(start)); length > 0) {
      result += '~';
      return start + length;
    }
    const size_t end = home_end(text, start, ends);
    result += end > 0 ? "~user" : text.substr(start, ends.back() - start);
    return end > 0 ? end : ends.back();
  });
}

std::string reportable(std::string_view text) { return printable(without_private_folders(text)); }

std::string with_short_paths(std::string_view text) {
  return with_paths_replaced(text, [&](size_t start, const auto& ends, std::string& result) {
    const size_t kept = ends.size() > 1 ? short_start(text, ends) : start;
    std::string path(home_end(text, start, ends) == ends.back()
                         ? "~user"
                         : text.substr(kept, ends.back() - kept));
    std::ranges::replace(path, '\\', '/');
    result += path;
    return ends.back();
  });
}

HiddenFolders::HiddenFolders(const std::vector<std::string>& paths) : outer_(hidden_paths) {
  std::vector<std::string> all = outer_.value_or(std::vector<std::string>());
  for (const std::string& path : paths) {
    if (path.starts_with('/') || path.starts_with("../"))
      all.push_back(path.substr(0, path.find_last_not_of('/') + 1));
  }
  std::erase(all, "");
  std::ranges::sort(all, std::greater(), &std::string::size);
  hidden_paths = std::move(all);
}

HiddenFolders::~HiddenFolders() { hidden_paths = std::move(outer_); }

}  // namespace modelwhy
