#pragma once

#include "quantize/layers.h"
#include "quantize/matrix.h"

namespace modelwhy::quantize {

// A layer's weight between scaled tensors. Empty factors are ones.
struct ScaledWeight {
  const Layer& layer;
  Vector of_input;
  Vector of_result;

  bool is_scaled() const { return of_input.size() > 0 || of_result.size() > 0; }
  Matrix rows(int64_t first, int64_t count) const;
  // For each weight of a row, the number that `by_channel` has for the input that it multiplies.
  Vector along_row(const Vector& by_channel, int64_t row) const;
  Value stored(DType dtype) const;
};

// What is known of the layer's input, after its factors. Any part may be empty.
struct Evidence {
  Matrix rows;          // to round against
  Vector means;         // if a bias can make up for their effect
  Vector least_scales;  // of each row of the weight
};

struct Rounded {
  Value weight;
  Vector shifts;  // what rounding adds to each output, for the mean input
  Vector scales;  // as the file has them
};

// A name for a constant. The usual 64 digits would be 1% of a mobile network's file.
std::string key_of(const Bytes& data);

// To Int8 by row, or to Int4 by row or in groups. The steps are rounded against scales that
// `scale_type` holds exactly.
Rounded round_weight(const ScaledWeight& weight, Precision precision, int64_t group_size,
                     Evidence evidence, DType scale_type = DType::F32);

}  // namespace modelwhy::quantize
