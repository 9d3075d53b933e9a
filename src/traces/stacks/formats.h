#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/stacks.h"

// For each format, a test of a file's beginning and a reader; and what they share.
namespace modelwhy::stacks {

bool is_folded(std::string_view head);
Stacks read_folded(std::string_view text);

bool is_perf_script(std::string_view head);
Stacks read_perf_script(std::string_view text);

bool is_svg(std::string_view head);
Stacks read_flame_graph(std::string_view text);

// perf stops at 127 frames by default, and Python at 1,000 calls. Reports recurse for each.
constexpr size_t kDeepestStack = 4000;
void require_shallow_stack(size_t frames);

// Takes the first line off `text`. Its indentation stays.
std::string_view take_line(std::string_view& text);
// "12" or "0.5", and nothing else.
std::optional<double> amount_in(std::string_view text);

// The lines that a reader passes over, for one warning.
class Skipped {
 public:
  void add(size_t line_number, std::string_view line);
  // "skipped 2 lines `why`, first line 7: 'main;f'"
  void report(Stacks& stacks, std::string_view noun, std::string_view why) const;

 private:
  size_t count_ = 0;
  std::string first_;
};

}  // namespace modelwhy::stacks
