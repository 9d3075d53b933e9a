#pragma once

#include "cli/command.h"
#include "report/describe/describe.h"
#include "report/json/json.h"

namespace modelwhy {

// What a command prints: its text, its JSON, or the JSON with the text in it.
class Output {
 public:
  // `run` is of a command that can use a device, which each form then names.
  explicit Output(const RunOptions* run = nullptr) : run_(run) {}

  Flags flags();
  bool is_json() const { return json_; }

  std::string of(const std::function<std::string()>& json,
                 const std::function<Description()>& words) const;
  template <typename Result>
  std::string of(const Result& result, std::string (*json)(const Result&)) const {
    return of([&] { return json(result); }, [&] { return describe(result); });
  }

 private:
  const RunOptions* run_;
  bool json_ = false;
  bool with_text_ = false;
};

// With what there is to say of the device, if `run` has one.
Description with_device(Description description, const RunOptions* run);

}  // namespace modelwhy
