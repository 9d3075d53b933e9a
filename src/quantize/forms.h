#pragma once

#include "quantize/equalize.h"
#include "quantize/ranges.h"
#include "quantize/retyper.h"
#include "quantize/rounding.h"

// The ops that a layer becomes at each precision.
namespace modelwhy::quantize {

// What is known of one method.
struct Calibration {
  Scaling scaling;
  Ranges ranges;
  OpSet int8_ops;  // that are no layers, and may join those around them
  OpSet fp16_ops;
};

struct Form {
  const Layer* layer = nullptr;
  const Use* use = nullptr;
  Precision precision = Precision::Float;
  const Rounded* rounded = nullptr;  // for an integer precision
  int runtime_minor = 0;
};

ScaledWeight scaled_weight(const Layer& layer, const Scaling& scaling, Precision precision);
// Zeros if it has none.
Vector scaled_bias(const Graph& graph, const Use& use, const Scaling& scaling);

// `input` has the factors that are folded into the layer's input. The result has those of its own.
ValueId emit_form(Retyper& out, const Graph& graph, const Calibration& calibration,
                  const Form& form, ValueId input);

}  // namespace modelwhy::quantize
