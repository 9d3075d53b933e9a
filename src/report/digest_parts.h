#pragma once

#include <optional>

#include "profile/profile.h"
#include "report/digest.h"

// What the digests of several results share.
namespace modelwhy {

constexpr size_t kMostChartRows = 8;

// The status of a finding in a comparison.
constexpr std::string_view kLost = "only in A";
constexpr std::string_view kGained = "only in B";

// The values of a figure that has a before and an after.
std::vector<std::string> bytes_of(uint64_t before, uint64_t after);
std::vector<std::string> counts_of(size_t before, size_t after);

// The last part of a path.
std::string file_name_of(const std::string& path);
std::string word_for(Basis basis);
// "12 ms, 40%"
std::string time_and_share(std::optional<double> ms, double share);

// "model.pte: ExecuTorch with XNNPACK, 2.7 MB, forward(f32[1,80,64])", and the remarks on it.
void add_context(Digest& digest, const Side& side);

// Takes the notes and context that `whole` has too out of one of its parts.
void leave_to_whole(Digest& part, const Digest& whole);

}  // namespace modelwhy
