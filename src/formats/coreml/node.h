#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "formats/coreml/op_types.h"
#include "ir/graph.h"

namespace modelwhy::coreml {

// Thrown for a shape or an argument that the file does not settle.
struct NotKnown : std::exception {};

// The result of `compute`, or nothing if it needs what is not known.
template <typename Compute>
auto if_known(Compute&& compute) -> std::optional<decltype(compute())> {
  try {
    return compute();
  } catch (const NotKnown&) {
    return std::nullopt;
  }
}

// Contents are kept for tensors up to this many elements: sizes, axes and per-channel scales.
constexpr int64_t kMostKeptElements = 16384;

const Ints& shape_of(const Value& value);
double size_of(const Value& value, int64_t axis);
double elements_in(const Value& value);
double bytes_in(const Value& value);
std::vector<double> contents_of(const Value& value);

// A constant, as stored or as expanded from its compressed form.
inline bool is_weight(const Value& value) { return value.is_constant() || value.marks.expanded; }

// Reads an op's arguments by name, whether they are literals or tensors of known contents.
// Whatever is absent and has no fallback, or is not known, throws NotKnown.
class Node {
 public:
  Node(const Graph& graph, const Op& op) : graph_(&graph), op_(&op) {}

  const Op& op() const { return *op_; }
  const std::string& type() const { return op_->type; }
  Family family() const { return family_of(op_->type); }

  bool has(std::string_view name) const { return op_->find(name) != nullptr; }
  // Whether the argument is a tensor that is computed on each call.
  bool is_computed(std::string_view name) const;

  const Value& tensor(std::string_view name) const;
  std::vector<const Value*> tensors(std::string_view name) const;
  const Ints& shape(std::string_view name = "x") const { return shape_of(tensor(name)); }
  const Value& output() const;

  std::vector<const Value*> inputs() const;
  std::vector<const Value*> outputs() const;
  // The inputs that hold data, computed ones first; not the axes, strides and other parameters.
  std::vector<const Value*> operands() const;
  std::vector<const Value*> operands_and_outputs() const;
  // The inputs that are not weights, then the outputs.
  std::vector<const Value*> activations() const;

  std::vector<double> numbers(std::string_view name) const;
  Ints ints(std::string_view name) const;
  Ints ints(std::string_view name, size_t count, int64_t fallback) const;
  int64_t integer(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  std::string text(std::string_view name, std::string_view fallback = {}) const;

  // The window of a convolution or pool, and its steps, for each spatial axis.
  Ints kernel() const;
  Ints strides() const { return ints("strides", kernel().size(), 1); }

 private:
  const Graph* graph_;
  const Op* op_;
};

// The length of the axis that a matmul or einsum sums over.
double inner_size(const Node& node);

// Passes `values` to `op` as the argument `name`.
void pass(Op& op, std::string name, const std::vector<ValueId>& values);

}  // namespace modelwhy::coreml
