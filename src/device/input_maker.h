#pragma once

#include <optional>
#include <random>

#include "analysis/decoder.h"
#include "device/runner.h"

namespace modelwhy {

// What the elements of one call are like.
struct Filling {
  enum class Floats : uint8_t {
    Normal,
    Positive,
    Zeros,
    Ones,
    Equal,
    Wholes,  // small, of either sign
    Pixels,
    LargeMean,
    Wide,
    Huge,   // up to the end of fp16's range
    Steps,  // 1 where a mask would be on, and else 0
  };

  Floats floats = Floats::Normal;
  double off = 0;          // the share of each mask that is off
  bool scattered = false;  // anywhere, rather than at the end of its last axis
  // In place of `off`: how much of a mask's first row is on. The other rows have other lengths.
  std::optional<int64_t> length;
};

// Makes up inputs that a method should accept, the same on every run.
class InputMaker {
 public:
  explicit InputMaker(const Graph& graph, uint64_t seed = 1);

  // The shapes are in memory order.
  Values make(const std::vector<Ints>& shapes, const Filling& filling = {});

  // Whether the input holds measurements, such as floats or pixels.
  bool is_signal(size_t input) const;
  // Whether it is on or off at each place: booleans, integers that select from no table, and floats
  // that are only added to the scores of a softmax.
  bool is_mask(size_t input) const;

 private:
  double element(size_t input, Filling::Floats floats, bool is_on);
  double real(Filling::Floats floats, bool is_on);

  const Graph& graph_;
  Ints limits_;
  std::vector<bool> additive_;
  std::optional<analysis::Decoder> decoder_;
  std::mt19937_64 random_;
};

std::vector<Ints> largest_shapes(const Graph& graph);

}  // namespace modelwhy
