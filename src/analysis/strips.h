#pragma once

#include "analysis/axes.h"

// A run of ops that do the same everywhere along one axis can be given a window of its operands in
// place of the whole. Each op keeps its padding, so the rows next to a window's ends come out
// wrong, unless that is an end of the tensor too. Windows overlap by those rows.
namespace modelwhy::analysis {

// How the windows lie in one tensor.
struct Strip {
  size_t axis = 0;
  // It has `rows` positions for every `per` of the run's first result.
  int64_t rows = 1;
  int64_t per = 1;
  int64_t head = 0;  // wrong positions at the start of a window
  int64_t tail = 0;

  // Of a length in the run's first result.
  int64_t rows_in(int64_t length) const { return length * rows / per; }
  // For a tensor with `times` positions for every `over` of this one. It has no head or tail yet.
  Strip scaled(size_t its_axis, int64_t times, int64_t over) const;
  bool runs_with(const Strip& other) const {
    return axis == other.axis && rows == other.rows && per == other.per;
  }
  // Widens the head and tail of a result of `size` positions to what reads those of an operand.
  void follow(const Slide& slide, int64_t size, const Strip& operand, int64_t operand_size);
};

// Lengths along the axis, in positions of the run's first result.
struct Reach {
  int64_t period = 1;         // a window can move by multiples of this, which all strides divide
  int64_t sound = INT64_MAX;  // the least that any tensor has between its head and its tail
  int64_t whole = 0;          // the most that any has in all

  void include(const Strip& strip, int64_t size);
  // How much shorter than the whole each of `count` windows can be. Zero if they cannot.
  int64_t cut_for(int64_t count) const { return (count - 1) * (sound / period) / count * period; }
  double share_for(int64_t count) const {
    return 1 - static_cast<double>(cut_for(count)) / static_cast<double>(whole);
  }
  // Where the windows start.
  Ints starts_for(int64_t count) const;
};

}  // namespace modelwhy::analysis
