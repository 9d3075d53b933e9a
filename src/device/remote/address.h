#pragma once

#include <string>
#include <vector>

namespace modelwhy {

// ssh://[user@]host[:port], or adb://[serial].
struct Address {
  std::string text;
  // Starts `sh` on the device. Nothing of the address or of any file is in what a shell reads.
  std::vector<std::string> command;

  // Fails for any other text.
  static Address parse(const std::string& text);

  // Why the device is out of reach, by what ssh or adb has printed. Empty if that is nothing.
  std::string cause_in(const std::string& log) const;
};

}  // namespace modelwhy
