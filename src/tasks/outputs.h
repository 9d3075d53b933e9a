#pragma once

#include <string>
#include <vector>

#include "evaluate/difference.h"
#include "tasks/open.h"
#include "tasks/parting.h"

// What models give for the user's inputs, and how that differs.
namespace modelwhy {

struct ModelOutputs {
  struct Method {
    std::string name;
    Calls calls;  // one for each sample
    std::vector<Meaning> meanings;
  };

  std::vector<Method> methods;  // those that the inputs serve
  bool has_one_method = true;
  bool is_evaluated = false;  // by the reference evaluator, not by a runtime
  bool takes_image = false;
};

// Calls each method on its samples, in their order. A .pte runs on the stock runtime; what is for
// Core ML is evaluated, and starts no runner. Fails with the reason.
ModelOutputs outputs_of(const ModelOptions& options);

struct OutputChange {
  struct Output {
    std::string method;  // empty if there is only one
    std::string name;    // or its position
    OutputDifference difference;
  };

  std::vector<Output> outputs;
  std::vector<Accuracy> accuracy;
  std::vector<Parting> partings;  // for the methods of two .pte files
  std::string obstacle;           // why they were not compared
  bool is_evaluated = false;      // on either side
  bool takes_image = false;

  // Null if they were not compared.
  const Output* worst() const;
};

OutputChange change_of_outputs(const ModelOutputs& first, const ModelOutputs& second,
                               const UserMetric& metric = {});
// The same from two files, with the layers at which they part. A failure is an obstacle.
OutputChange change_of_outputs(const ModelOptions& first, const ModelOptions& second);

}  // namespace modelwhy
