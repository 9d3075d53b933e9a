#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/attr.h"
#include "ir/ops/table.h"
#include "ir/value.h"

namespace modelwhy {

constexpr std::string_view kKernelDevice = "kernel";
constexpr std::string_view kXnnpackDevice = "xnnpack";

// What an opaque delegate is made from.
struct Payload {
  Bytes data;
  std::vector<std::pair<std::string, Bytes>> options;
  int64_t weight_bytes = 0;  // that it reads at load, where that is known
  int32_t number = 0;        // in the file, whose delegates load in that order
};

struct Op {
  std::string type;  // "convolution", "Conv2d"
  std::string name;  // "aten::convolution.out", "XNNConv2d"
  Kind kind = Kind::Other;
  std::string backend;  // kKernelDevice, kXnnpackDevice or another delegate's id
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Attr> attrs;
  // Its row in the table of ExecuTorch's ops. Passes go by this, and never by `type` or `name`.
  const OpDef* def = &kUnknownOp;

  // False for ops that draw random numbers, and for unknown ones, which may write their inputs.
  bool pure = true;
  std::shared_ptr<const Payload> payload;

  // Its place in the file, or -1: the instruction, and the node within a delegate call.
  int32_t instruction = -1;
  int32_t node = -1;
  int32_t depth = 0;    // how many loops and branches hold it, where the format nests them
  int32_t origin = -1;  // during a rewrite: the index of the file's op that it is, or was made from

  // For the writer. Stretches are written in order, and no delegate call spans two. One that is
  // repeated has twins, which must become the same calls.
  int32_t stretch = 0;
  bool is_repeated = false;

  template <typename... Codes>
  bool is(Codes... codes) const {
    return (def->is(codes) || ...);
  }
  bool has(Trait trait) const {
    return ((def->traits | definition_of(def->function).traits) & trait) != 0;
  }
  // The node that computes the same elementwise function. For a node, that is itself.
  Xnn function() const { return def->xnn != Xnn::None ? def->xnn : def->function; }

  // The tensor that an op of one works on, and its first result. ops/views.h names all others.
  ValueId operand() const { return inputs.at(0); }
  ValueId result() const { return outputs.at(0); }

  bool is_kernel() const { return backend == kKernelDevice; }
  bool is_xnnpack() const { return backend == kXnnpackDevice; }
  bool is_control_flow() const { return kind >= Kind::Label && kind <= Kind::Free; }
  bool moves_bytes() const { return kind >= Kind::Copy && kind <= Kind::Fill; }

  const Attr* find(std::string_view attr_name) const;
  // These fail when the attribute is missing or has another type.
  const Attr& attr(std::string_view attr_name) const;
  int64_t integer(std::string_view attr_name) const { return attr(attr_name).as_int(); }
  double number(std::string_view attr_name) const { return attr(attr_name).as_number(); }
  Ints ints(std::string_view attr_name) const { return attr(attr_name).as_ints(); }

  // The value passed as `attr_name`, or kNoValue if it is absent or a literal.
  ValueId input(std::string_view attr_name) const;
  void set(Attr attr);
};

}  // namespace modelwhy
