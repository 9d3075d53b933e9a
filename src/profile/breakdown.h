#pragma once

#include <string>
#include <vector>

#include "profile/activity.h"
#include "profile/stacks.h"

namespace modelwhy {

// Where the samples of some stacks go. Shares are of all samples, and lists start with the largest.
struct Breakdown {
  struct Class {
    Activity activity;
    double share = 0;
  };
  // A function while it was itself running. One that serves two activities has two rows.
  struct HotFrame {
    std::string name;     // short; "[libfoo.so]" without a symbol
    std::string caller;   // without a symbol: its kernel, or the nearest caller that has one
    std::string library;  // empty if it is not known
    Activity activity;
    double share = 0;
  };
  struct Unnamed {
    std::string library;  // empty if it is not known
    double share = 0;
    double unclassed_share = 0;  // the part that neither caller nor library gave a class
  };
  struct BuildSign {
    Sign sign;
    double share = 0;
    std::string example;  // the frame with the most samples
  };

  std::vector<Class> classes;    // the shares add up to 1
  std::vector<HotFrame> frames;  // and so do these
  std::vector<Unnamed> unnamed;  // where the running frame has no symbol
  std::vector<BuildSign> signs;  // all that were seen, however small

  double share_of(Activity activity) const;
  // Null if it was not seen.
  const BuildSign* find(Sign sign) const;
};

Breakdown break_down(const Stacks& stacks);

struct FrameGroup {
  std::string name;
  double share = 0;
};

// Totals by class if `by` is "type", and otherwise by library.
std::vector<FrameGroup> group_frames(const Breakdown& breakdown, const std::string& by);

}  // namespace modelwhy
