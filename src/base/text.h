#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

// Escapes control characters, so that text from a model cannot steer a terminal or add lines.
std::string printable(std::string_view text);

// Without white space at either end.
std::string_view trimmed(std::string_view text);

// Of ASCII letters only.
std::string lower_case(std::string_view text);

// For sorting: each run of digits gets leading zeros.
std::string with_numbers_padded(std::string_view text);

// As one word of a POSIX shell.
std::string shell_quoted(const std::string& word);

std::string join(const std::vector<std::string>& items, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);

// "1 call", "3 calls"; `plural` is for nouns that do not just take an s.
std::string count_of(size_t count, std::string_view noun, std::string_view plural = {});

std::string format_ms(double ms);
std::string format_share(double share);
std::string format_bytes(double bytes);
std::string format_count(double count);

}  // namespace modelwhy
