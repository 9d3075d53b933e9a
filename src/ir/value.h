#pragma once

#include <optional>
#include <string>

#include "base/bytes.h"
#include "ir/attr.h"
#include "ir/tensor_type.h"

namespace modelwhy {

using ValueId = int32_t;
constexpr ValueId kNoValue = -1;

struct Quantization {
  enum class Scheme : uint8_t { PerTensor, PerChannel, PerBlock, Dynamic };

  Scheme scheme = Scheme::PerTensor;
  float scale = 0;  // per tensor, with the zero point
  int32_t zero_point = 0;
  int32_t axis = 0;  // the channel axis; for Dynamic, how many trailing axes share a scale
  int32_t block_size = 0;
  Bytes scales;            // per channel or block
  std::string scales_key;  // empty if the scales stand in the graph itself
  int64_t scale_count = 0;
  bool scales_are_external = false;

  bool same_as(const Quantization& other) const;
};

enum class Storage : uint8_t {
  Computed,  // the output of one op
  Input,
  Constant,
  External,  // a weight in another file, which may be swapped, so not a constant
  State,     // keeps its contents between calls, or between the turns of a loop
};

// Where a .pte keeps a value.
struct ValueMemory {
  bool planned = true;            // false: the caller or another value lends the memory
  ValueId overwrites = kNoValue;  // the value whose memory this one is written into
  int32_t arena = 0;              // with `offset`, the fixed place of a state that methods share
  int64_t offset = 0;
};

// How a file holds a weight.
struct WeightMarks {
  bool inside_delegate = false;   // the delegate holds it itself, and it is not an argument
  bool is_shared = false;         // another method has it too
  bool is_inline = false;         // it stands in the program itself, not in a weight file
  bool expanded = false;          // it is computed from its compressed form
  bool has_block_scales = false;  // and has several scales to an output channel
};

// How a Core ML tensor's shape follows the inputs.
struct ValueSizing {
  Ints free_axes;     // those that do; `shape` holds for the chosen inputs
  bool sized = true;  // false: the free axes, or the rank if there are none, are not known
};

// A tensor or scalar that is assigned once. An in-place write makes a new value.
struct Value {
  DType dtype = DType::F32;
  Ints shape;      // in memory order; upper bounds if `dynamic`
  Ints dim_order;  // the logical axis of each entry of `shape`; empty when they agree
  bool dynamic = false;
  std::optional<Quantization> quantization;
  std::optional<Attr> literal;  // set for what is not a tensor: its type and first contents

  Storage storage = Storage::Computed;
  Bytes data;        // of a constant, or the first contents of a state
  std::string name;  // of a parameter or buffer, where the file has one
  std::string key;   // of a weight that a delegate loads by name

  ValueMemory memory;
  WeightMarks marks;
  ValueSizing sizing;

  bool is_tensor() const { return !literal.has_value(); }
  bool is_constant() const { return storage == Storage::Constant; }
  size_t rank() const { return shape.size(); }
  int64_t elements() const { return element_count(shape); }
  int64_t bytes() const { return is_tensor() ? byte_count(dtype, shape) : 0; }
  Ints logical_shape() const { return permuted(shape, inverse_of(dim_order)); }

  // Whether one can stand in for the other.
  bool same_type(const Value& other) const;
  bool same_quantization(const Value& other) const;

  // "f32[1,3,224,224]", with "<=" before upper bounds.
  std::string describe() const;
};

}  // namespace modelwhy
