#pragma once

#include <array>

#include "report/description.h"
#include "tasks/compare.h"

namespace modelwhy {

using FileNames = std::array<std::string, 2>;
using SideLabels = std::array<std::string, 2>;

// With as much of their folders as tells them apart.
FileNames names_of_files(const std::string& before, const std::string& after);
Lines bytes_before_and_after(uint64_t before, uint64_t after);

// A's time and B's. They divide to the ratio as it is written.
std::array<std::string, 2> compared_times(const TimeChange& change);
// "new.pte is slower than old.pte: a call takes 12.0 ms against 10.0 ms, or 1.20 times as long ..."
std::string call_verdict(const TimeChange& change, const FileNames& names);

// For files that share several methods.
std::string files_verdict(const FileComparison& files, const FileNames& names);
Table compared_methods(const FileComparison& files);
// With the methods that only one has.
Lines notes_on(const FileComparison& files);

// What the two sides are called, and a finding of the first, the second and both.
struct SideWords {
  SideLabels labels;
  std::string lost;
  std::string gained;
  std::string kept;
  Forms forms = kEverywhere;
};

// The ops and the findings of both.
void add_both_sides(Description& part, const Comparison& comparison, const SideWords& words);

}  // namespace modelwhy
