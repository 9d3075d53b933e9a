#pragma once

#include <optional>

#include "base/culprits.h"
#include "tasks/open.h"

namespace modelwhy {

// How a model went wrong.
struct Symptom {
  bool hangs = false;
  std::string text;  // "did not load in 60 s"

  // Paths and numbers aside.
  bool is_like(const Symptom& other) const;
};

struct Bisection {
  struct Culprit {
    std::string op;  // as `ops` numbers it: "#12"
    std::string type;
    std::string name;
    std::string shapes;
  };
  struct Part {
    std::string path;
    std::string holds;
  };

  std::string path;
  std::string method;
  size_t ops = 0;
  std::optional<Symptom> symptom;  // none if it is well, or could not be tried
  size_t loads = 0;
  std::vector<Culprit> culprits;
  std::string output;  // empty if nothing was written
  bool has_made_up_weights = false;
  std::vector<Part> parts;  // to try on a Mac, where this is none
  std::vector<std::string> notes;
};

// Finds the fewest ops of a model that still hang or fail, and writes them as a model of their own.
Bisection bisect(const ModelOptions& options, const std::string& output);

// For each format.
Bisection bisect_package(const ModelOptions& options, const std::string& output);
Bisection bisect_pte(const ModelOptions& options, const std::string& output);

Bisection::Culprit culprit_of(const Graph& graph, const Op& op, std::string number);

}  // namespace modelwhy
