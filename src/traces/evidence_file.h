#pragma once

#include <string>

#include "base/bytes.h"

namespace modelwhy {

// A reader knows its format by this much. A log may come first.
constexpr uint64_t kEvidenceStart = 1U << 20U;

// The contents of a file, or of the only file in a zip; nothing for any other zip.
Bytes evidence_in(const std::string& path);
// The first kEvidenceStart bytes of that, or nothing if `path` is not a file.
Bytes start_of_evidence(const std::string& path);

// Far above any real time, share or count, and low enough that no sum or conversion overflows.
constexpr double kLargestAmount = 1e15;

constexpr bool is_amount(double number) { return number >= 0 && number <= kLargestAmount; }

}  // namespace modelwhy
