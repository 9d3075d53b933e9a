#pragma once

#include <functional>
#include <string>
#include <vector>

#include "device/runner.h"

// The arrays that a user saved, as the inputs of a model of either format.
namespace modelwhy {

struct WantedArray {
  std::string name;  // empty if it is not known
  DType dtype = DType::F32;
  size_t rank = 0;
  std::function<bool(const Ints& shape)> takes;
  std::string type;       // for messages: "i64<=[8,256]"
  bool is_image = false;  // [1, channels, height, width]; an array keeps its own dtype
};

// "input 1" or "input 'mask'"
std::string input_title(const WantedArray& input, size_t position);
// "ids i64[1,8], mask i64[1,8]", with positions for want of names.
std::string input_listing(const std::vector<WantedArray>& inputs);

enum class Arrays : uint8_t { ForAllInputs, ForSomeInputs };

// The calls that a file or a folder of files holds: one in each, or many along a first axis. Each
// has its arrays in the order of the inputs, in C order and with its input's name and dtype. A
// batch axis of size 1 is added or dropped, and floats are rounded; any other change of a number
// fails.
std::vector<Values> read_samples(const std::string& path, const std::vector<WantedArray>& inputs,
                                 Arrays extent = Arrays::ForAllInputs, size_t most = SIZE_MAX);

}  // namespace modelwhy
