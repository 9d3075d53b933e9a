#pragma once

#include "cli/command.h"
#include "report/describe/describe.h"
#include "report/json/json.h"

namespace modelwhy {

// What a command prints: its text, its JSON, or the JSON with the text in it.
class Output {
 public:
  Flags flags();
  bool is_json() const { return json_; }

  std::string of(const std::function<std::string()>& json,
                 const std::function<Description()>& words) const;
  template <typename Result>
  std::string of(const Result& result, std::string (*json)(const Result&)) const {
    return of([&] { return json(result); }, [&] { return describe(result); });
  }

 private:
  bool json_ = false;
  bool with_text_ = false;
};

}  // namespace modelwhy
