#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace modelwhy {

// A flag or positional argument. Commands list these, so that one file alone compiles CLI11.
struct Flag {
  std::string name;   // "--threads", "-o,--output", or "MODEL" for a positional
  std::string value;  // what help calls its value, such as "FILE"; empty for a switch
  std::string help;
  std::function<void(const std::string&)> take;
  bool required = false;
  bool repeated = false;
  bool is_list = false;  // also takes several values at once, between commas
  std::vector<std::string> choices;
  std::optional<std::pair<int, int>> whole_range;
  std::optional<std::pair<double, double>> range;
  std::string excludes;  // an earlier flag
  // What a shell should offer, where `take` does the checking.
  std::vector<std::string> (*suggestions)() = nullptr;
  // Called before the command runs, when all flags have been taken, even if this one was not given.
  std::function<void()> finish;

  bool is_positional() const { return !name.starts_with('-'); }
  std::vector<std::string> offers() const {
    return suggestions != nullptr ? suggestions() : choices;
  }
};

using Flags = std::vector<Flag>;

enum ExitStatus { kSuccess = 0, kCheckFailed = 1, kWrongCall = 2, kCannotTell = 3 };

class Command {
 public:
  struct Help {
    std::string name;
    std::string summary;
    std::string example;
  };

  virtual ~Command() = default;
  virtual Help help() const = 0;
  // The flags write into this object.
  virtual std::vector<Flags> flags() = 0;
  // Returns what goes to standard output.
  virtual std::string run() = 0;
  // After run(): the exit status that its result calls for.
  virtual ExitStatus status() const { return kSuccess; }

  std::vector<std::string> files;  // its positional arguments
  Flags taken_flags;
};

// All its groups in one list.
Flags flags_of(Command& command);

// Runs it, and turns what the standard library throws into an Error that names its files.
std::string run_command(Command& command);

// One line on standard error.
void warn(const std::string& message);

}  // namespace modelwhy
