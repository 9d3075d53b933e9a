#pragma once

#include <map>
#include <random>

#include "quantize/matrix.h"

namespace modelwhy::quantize {

// What the samples showed of a tensor, for each position of its last axis.
class Channels {
 public:
  // It keeps a fair draw of so many rows.
  Channels(int64_t width, int64_t most_rows);

  void add(const Value& tensor);

  // Whether there were rows, and all of them were finite.
  bool is_known() const { return count_ > 0 && sums_.allFinite() && squares_.allFinite(); }
  const Vector& lows() const { return lows_; }
  const Vector& highs() const { return highs_; }
  Vector magnitudes() const { return highs_.max(-lows_); }
  Vector means() const { return (sums_ / static_cast<double>(count_)).cast<float>(); }
  Vector mean_squares() const { return (squares_ / static_cast<double>(count_)).cast<float>(); }
  // The share of the rows in which it is not zero.
  Vector activities() const { return (actives_ / static_cast<double>(count_)).cast<float>(); }
  Matrix rows() const;

 private:
  int64_t most_rows_;
  int64_t count_ = 0;
  Vector lows_;
  Vector highs_;
  Eigen::Array<double, 1, Eigen::Dynamic> sums_;
  Eigen::Array<double, 1, Eigen::Dynamic> squares_;
  Eigen::Array<double, 1, Eigen::Dynamic> actives_;
  std::vector<Vector> rows_;
  std::mt19937_64 random_{1};
};

using Observations = std::map<ValueId, Channels>;

// Null unless it is known.
const Channels* observed(const Observations& observations, ValueId value);

}  // namespace modelwhy::quantize
