#pragma once

#include "cli/command.h"

namespace modelwhy {

// What a command prints: its text, its JSON, or the JSON with the text in it.
class Output {
 public:
  Flags flags();
  bool is_json() const { return json_; }

  // `write` fills `page`.
  std::string of(const Page& page, const std::function<std::string()>& json,
                 const std::function<void()>& write) const;

 private:
  bool json_ = false;
  bool with_text_ = false;
};

}  // namespace modelwhy
