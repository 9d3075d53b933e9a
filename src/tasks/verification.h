#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/error.h"

namespace modelwhy {

// What the check of a repair showed.
struct Verification {
  // An output whose agreement says nothing about the repair.
  struct Unproved {
    std::string method;
    size_t output = 0;
    std::string held;  // "zeros" or "NaNs"
  };

  std::optional<double> max_error;
  double tolerance = 0;  // the widest limit of an ordinary call
  size_t calls = 0;      // that were compared
  size_t refused_calls = 0;
  size_t timed_out_calls = 0;
  bool is_whole = true;  // false: only the segments between ops that cannot run here
  std::vector<Unproved> unproved;
  std::vector<std::string> notes;
};

// The repaired file does not give the old one's outputs. Nothing was written.
class CheckFailed : public std::runtime_error {
 public:
  explicit CheckFailed(const std::string& sentence, std::string failed_method = "",
                       std::string why = "")
      : std::runtime_error(sentence), method(std::move(failed_method)), cause(std::move(why)) {}

  std::string method;
  std::string cause;
};

// No file is within --max-memory. Nothing was written.
class DoesNotFit : public CheckFailed {
  using CheckFailed::CheckFailed;
};

// The old file runs, but takes none of the inputs that were made up for a method. Its repair is
// neither right nor wrong.
class Uncheckable : public Error {
 public:
  Uncheckable(const std::string& path, const std::string& why)
      : Error(path + ": " + why), reason(why) {}

  std::string reason;
};

}  // namespace modelwhy
