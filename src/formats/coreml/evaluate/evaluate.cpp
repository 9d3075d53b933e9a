#include "formats/coreml/evaluate/evaluate.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "base/error.h"
#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/bounds.h"
#include "formats/coreml/read/shapes.h"

namespace modelwhy::coreml {
namespace {

// An activation of 1 GB in fp32, and the widest layer of a large language model.
constexpr int64_t kMostElements = int64_t{1} << 28;
constexpr int64_t kMostWeights = int64_t{1} << 31;
// A kernel keeps an offset for each position along an axis.
constexpr int64_t kLongestAxis = int64_t{1} << 26;

void require_room(const Value& tensor) {
  const int64_t most = tensor.marks.expanded ? kMostWeights : kMostElements;
  const auto is_long = [](int64_t size) { return size > kLongestAxis; };
  if (extent_of(tensor.shape) > most || std::ranges::any_of(tensor.shape, is_long))
    fail("{} is too large to evaluate", tensor.describe());
}

using AnyKernel = std::function<std::vector<Bytes>(const Node&)>;
using KernelTable = std::map<std::string, AnyKernel>;

KernelTable kernels_for(Run::Scope scope) {
  KernelTable all = {{"split", split_parts}};
  for (const auto group : {elementwise_kernels, movement_kernels, product_kernels,
                           reduction_kernels, weight_kernels, window_kernels}) {
    for (const auto& entry : group())
      all[entry.first] = [one = entry.second](const Node& node) { return std::vector{one(node)}; };
  }
  if (scope == Run::Scope::Region) return all;
  for (const auto group : {recurrent_kernels, selection_kernels, sparse_weight_kernels}) {
    for (const auto& [type, kernel] : group()) all[type] = kernel;
  }
  return all;
}

const AnyKernel& kernel_of(const std::string& type, Run::Scope scope) {
  static const KernelTable of_regions = kernels_for(Run::Scope::Region);
  static const KernelTable of_programs = kernels_for(Run::Scope::Program);
  const KernelTable& kernels = scope == Run::Scope::Region ? of_regions : of_programs;
  const auto found = kernels.find(type);
  if (found == kernels.end()) fail("the evaluator has no {}", type);
  return found->second;
}

std::vector<Ints> output_shapes(const Node& node) {
  if (node.family() != Family::Weight) return infer_shapes(node);
  std::vector<Ints> shapes;
  for (const Value* output : node.outputs()) shapes.push_back(shape_of(*output));
  return shapes;
}

void compute(Graph& graph, const Op& op, const AnyKernel& kernel) {
  const Node node(graph, op);
  if (op.outputs.empty()) throw NotKnown();
  const std::vector<Ints> shapes = output_shapes(node);
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    Value& output = graph[op.outputs[i]];
    output.shape = shapes.at(i);
    output.sizing.sized = true;
    require_room(output);
  }
  const std::vector<Bytes> results = kernel(node);
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    Value& output = graph[op.outputs[i]];
    output.data = results.at(i);
    if (static_cast<int64_t>(output.data.size()) != output.bytes()) throw NotKnown();
  }
}

}  // namespace

double number_or(const Node& node, std::string_view name, double fallback) {
  return node.has(name) ? node.numbers(name).at(0) : fallback;
}

const Value& Run::operator[](ValueId id) const {
  const auto found = tensors_.find(id);
  return found == tensors_.end() ? graph_[id] : found->second;
}

void Run::step(const Op& op) {
  const AnyKernel& kernel = kernel_of(op.type, scope_);
  Graph scope;
  Op local = op;
  for (ValueId& id : local.inputs) {
    const Value& input = (*this)[id];
    const bool has_data = has(id) && static_cast<int64_t>(input.data.size()) == input.bytes();
    if (!has_data && op.type != "shape")
      fail("{}", input.is_constant() ? "a weight cannot be read" : "an input cannot be evaluated");
    // No data bounds the other axes of an empty tensor.
    if (input.is_tensor() && input.elements() == 0) require_room(input);
    id = scope.add(input);
  }
  for (ValueId& id : local.outputs) id = scope.add(graph_[id]);
  try {
    compute(scope, local, kernel);
  } catch (const NotKnown&) {
    fail("the evaluator does not take these arguments of {}", op.type);
  } catch (const std::out_of_range&) {
    fail("the arguments of {} do not fit each other", op.type);
  }
  for (size_t i = 0; i < op.outputs.size(); ++i) set(op.outputs[i], scope[local.outputs[i]]);
}

Value random_tensor(Value type, double low, double high, uint64_t seed) {
  type.sizing.sized = true;
  type.marks.expanded = false;
  require_room(type);
  // The standard fixes this engine's sequence, but not that of its distributions.
  std::mt19937_64 engine(seed);
  const bool is_whole = !is_float(type.dtype);
  Sink sink(type.dtype);
  for (int64_t left = type.elements(); left > 0; --left) {
    const double share = static_cast<double>(engine() >> 11U) * 0x1p-53;
    sink.push(is_whole ? std::floor(low + share * (high + 1 - low)) : low + share * (high - low));
  }
  type.data = sink.take();
  return type;
}

}  // namespace modelwhy::coreml
