#pragma once

#include "ir/graph.h"

// Moving floats by their last bits, so that every later sum rounds in another way. Equal numbers
// stay equal and small whole numbers stay whole, since a model may rightly count on both.
namespace modelwhy {

struct Perturbation {
  size_t round = 0;   // each has steps of its own, and later ones have longer steps
  int direction = 1;  // or -1, for exactly the opposite steps
  bool moves_wholes = false;
  uint64_t stretch = 1;  // makes the steps of fp32 longer
};

constexpr size_t kPerturbationRounds = 6;

// What is not a float tensor stays as it is.
Value perturbed(Value tensor, const Perturbation& perturbation);
Graph with_weights_perturbed(Graph method, const Perturbation& perturbation);

}  // namespace modelwhy
