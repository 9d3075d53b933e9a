#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "device/inputs.h"

namespace modelwhy {

// Deals out --inputs and --shape among the methods of a file. What names a method goes to it; the
// rest goes to each method that it fits.
class InputShare {
 public:
  enum class Extent : uint8_t { OneShape, All };
  // Fails unless the method takes these, which name no method.
  using Trial = std::function<void(const std::string& method, const InputOptions&, Extent)>;

  // `methods` are all that the file has, and `takers` those that the rest is offered to.
  InputShare(const InputOptions& options, std::string path, const std::vector<std::string>& methods,
             std::vector<std::string> takers, Trial trial);

  // The options of this method alone, in `npz_path` and `shapes`. Fails if something serves none.
  InputOptions of(const std::string& method);

 private:
  struct Offer {
    InputOptions options;
    // By the name of a shape, or "" for the file: why the method does not take it.
    std::map<std::string, std::string> refusals;
  };

  const Offer& offer_to(const std::string& method);
  std::string refusal_of(const std::string& method, const InputOptions& options,
                         Extent extent) const;
  void require_taker(const std::string& item);

  InputOptions plain_;
  std::map<std::string, InputOptions> own_;
  std::string path_;
  std::vector<std::string> takers_;
  Trial trial_;
  std::map<std::string, Offer> offers_;
  std::set<std::string> taken_;
};

}  // namespace modelwhy
