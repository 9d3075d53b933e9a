#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/input_maker.h"
#include "verify/shelf.h"

// The calls that a check makes of a method. The file does not say what it accepts, so the method
// may refuse any that is made up.
namespace modelwhy {

struct TrialCall {
  enum class Role : uint8_t {
    Given,     // by the user
    Ordinary,  // made up, like the inputs that models are tried on
    Resized,   // the same, with dynamic axes shorter
    Edge,      // values or sizes at which arithmetic is fragile
  };

  Values inputs;
  Role role = Role::Ordinary;
  std::string kind;  // "all zeros"
  Filling::Floats floats = Filling::Floats::Normal;
};

enum class Extent : uint8_t { Brief, Full };

class CallPlan {
 public:
  CallPlan(const Graph& graph, Extent extent, Shelf& shelf);

  // The example, fresh values, masks partly and wholly off, and dynamic axes at other sizes.
  std::vector<TrialCall> opening(const std::optional<TrialCall>& example);

  // Calls like the first and the smallest that the method took, with fragile values and masks of
  // many lengths; and empty ones. A method that is predicted to be quick gets more.
  std::vector<TrialCall> sequel(const Values& first, const Values& smallest);

 private:
  using InputTest = bool (InputMaker::*)(size_t) const;

  void add_sizes(std::vector<TrialCall>& calls);
  void add_lengths(std::vector<TrialCall>& calls, const Values& accepted);
  void add_smallest(std::vector<TrialCall>& calls, const Values& smallest);
  void add_edge(std::vector<TrialCall>& calls, const Values& like, Filling::Floats floats);
  void add_counts(std::vector<TrialCall>& calls, Values inputs, int64_t count) const;
  Values refilled(Values inputs, InputTest test, const Filling& filling);
  Values made(const std::vector<Ints>& shapes, const Filling& filling = {});
  bool has(InputTest test) const;

  const Graph& graph_;
  Extent extent_;
  Shelf& shelf_;
  InputMaker maker_;
  size_t spare_calls_;
};

}  // namespace modelwhy
