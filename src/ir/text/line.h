#pragma once

#include <cctype>
#include <cstdlib>
#include <string>
#include <string_view>

#include "base/error.h"

namespace modelwhy {

// What is still to be read of one line of a graph's text.
class TextLine {
 public:
  explicit TextLine(std::string_view text) : rest_(text.substr(0, text.find("//"))) {}

  bool is_at_end() { return skipped().empty(); }
  bool is_at(std::string_view text) { return skipped().starts_with(text); }

  bool take(std::string_view text) {
    if (!is_at(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  void expect(std::string_view text) {
    if (!take(text)) fail("expected '{}' before '{}'", text, rest_);
  }

  // A name or a number. Only that of an op has "::" in it.
  std::string word() {
    size_t size = 0;
    for (skipped(); size < rest_.size(); ++size) {
      if (rest_.substr(size).starts_with("::")) {
        ++size;
      } else if (std::isalnum(static_cast<unsigned char>(rest_[size])) == 0 &&
                 std::string_view("_.+-").find(rest_[size]) == std::string_view::npos) {
        break;
      }
    }
    if (size == 0) fail("expected a word before '{}'", rest_);
    std::string taken(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return taken;
  }

  double number() { return number_in(word()); }

  static double number_in(const std::string& word) {
    char* end = nullptr;
    const double number = std::strtod(word.c_str(), &end);
    if (*end != 0) fail("'{}' is not a number", word);
    return number;
  }

  // Reads items between commas, and then `closing`.
  template <typename Read>
  void list(std::string_view closing, Read read) {
    if (take(closing)) return;
    do {
      read();
    } while (take(","));
    expect(closing);
  }

 private:
  std::string_view skipped() {
    while (!rest_.empty() && std::isspace(static_cast<unsigned char>(rest_[0])) != 0)
      rest_.remove_prefix(1);
    return rest_;
  }

  std::string_view rest_;
};

}  // namespace modelwhy
