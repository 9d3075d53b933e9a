#include "quantize/channels.h"

namespace modelwhy::quantize {

Channels::Channels(int64_t width, int64_t most_rows)
    : most_rows_(most_rows), lows_(Vector::Zero(width)), highs_(lows_) {
  actives_ = squares_ = sums_.setZero(width);
}

void Channels::add(const Value& tensor) {
  if (tensor.elements() == 0 || tensor.shape.back() != lows_.size()) return;
  const Matrix rows = rows_of(tensor, lows_.size());
  Vector sums = Vector::Zero(lows_.size());
  Vector squares = sums;
  Vector actives = sums;
  for (int64_t i = 0; i < rows.rows(); ++i) {
    const auto row = rows.row(i).array();
    lows_ = lows_.min(row);
    highs_ = highs_.max(row);
    sums += row;
    squares += row.square();
    actives += (row != 0).cast<float>();
    if (++count_ <= most_rows_) {
      rows_.emplace_back(row);
    } else if (const uint64_t place = random_() % count_; place < rows_.size()) {
      rows_[place] = row;
    }
  }
  sums_ += sums.cast<double>();
  squares_ += squares.cast<double>();
  actives_ += actives.cast<double>();
}

Matrix Channels::rows() const {
  Matrix rows(rows_.size(), lows_.size());
  for (int64_t i = 0; i < rows.rows(); ++i) rows.row(i) = rows_[i];
  return rows;
}

const Channels* observed(const Observations& observations, ValueId value) {
  const auto found = observations.find(value);
  return found != observations.end() && found->second.is_known() ? &found->second : nullptr;
}

}  // namespace modelwhy::quantize
