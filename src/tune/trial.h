#pragma once

#include <memory>
#include <optional>

#include "rewrite/plan.h"
#include "target/target.h"

namespace modelwhy::tune {

// One form of one kind of layer. Equal layers share it, and so are timed once.
struct Trial {
  passes::Form form;
  std::vector<passes::ChoicePoint> points;  // a point that stands for several ops comes as often
  std::shared_ptr<const Graph> before;      // of one layer alone; its other forms share this
  Graph after;

  // For one layer.
  int64_t stored_bytes = 0;   // that it adds to the file
  int64_t held_bytes = 0;     // to memory, for as long as the method is loaded
  int64_t working_bytes = 0;  // to memory while it runs, which all layers share
  double before_ms = 0;
  std::optional<double> after_ms;  // nothing if it was not timed
};

// Without their times. The forms of a layer follow each other.
std::vector<Trial> trials_of(const std::vector<passes::Offer>& offers);

void predict(std::vector<Trial>& trials, const Target& target);

}  // namespace modelwhy::tune
