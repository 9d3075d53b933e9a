#pragma once

#include "report/digest.h"
#include "tasks/compare.h"

// What the text and the page of a comparison both say.
namespace modelwhy {

// A's time and B's. They divide to the ratio as it is written.
std::array<std::string, 2> compared_times(const TimeChange& change);

// "B is slower: a call of B (12.0 ms) takes 1.20 times as long as one of A (10.0 ms), between ..."
std::string call_verdict(const TimeChange& change);

// The rest is for files that share several methods.
std::string files_verdict(const FileComparison& files);
Digest::Table compared_methods(const FileComparison& files);
// With the methods that only one has.
std::vector<std::string> notes_on(const FileComparison& files);

}  // namespace modelwhy
