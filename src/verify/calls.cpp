#include "verify/calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analysis/input_axes.h"
#include "cost/executorch_time.h"
#include "device/inputs.h"
#include "ir/elements.h"
#include "rewrite/facts/match.h"

namespace modelwhy {
namespace {

using Floats = Filling::Floats;
using Role = TrialCall::Role;
using Shapes = std::vector<Ints>;

constexpr double kSomeOff = 0.3;
constexpr size_t kQuickSpareCalls = 10;

// How many calls beyond the needed ones are worth their time. No clock decides, so that a verdict
// can be repeated.
size_t spare_calls_of(const Graph& graph) {
  constexpr double kSpareMs = 400;
  constexpr double kMsForAnElement = 4e-5;  // to make it, or to compare it
  constexpr double kMsForACall = 1;
  double ms = kMsForACall + predicted_times(graph).total_ms();
  for (const auto* ends : {&graph.inputs, &graph.outputs}) {
    for (const ValueId id : *ends)
      ms += kMsForAnElement * static_cast<double>(graph[id].elements());
  }
  return static_cast<size_t>(kSpareMs / ms);
}

Shapes shapes_of(const Values& inputs) {
  Shapes shapes;
  for (const Value& input : inputs) shapes.push_back(input.shape);
  return shapes;
}

// `size_of` is given a group's number, and returns its size.
template <typename SizeOf>
Shapes resized(const Graph& graph, const std::vector<AxisGroup>& groups, SizeOf size_of) {
  Shapes shapes = largest_shapes(graph);
  for (size_t i = 0; i < groups.size(); ++i) {
    for (const auto& [input, axis] : groups[i].axes)
      shapes[input][axis] = std::min<int64_t>(size_of(i), groups[i].bound);
  }
  return shapes;
}

// Axes with one bound may be one symbol of the export, even if no op joins them.
Shapes with_bound_at(const Graph& graph, const std::vector<AxisGroup>& groups, int64_t bound,
                     int64_t size) {
  return resized(graph, groups,
                 [&](size_t i) { return groups[i].bound == bound ? size : groups[i].bound; });
}

std::set<int64_t> bounds_of(const std::vector<AxisGroup>& groups) {
  std::set<int64_t> bounds;
  for (const AxisGroup& group : groups) bounds.insert(group.bound);
  return bounds;
}

int64_t odd_part_of(int64_t bound) { return bound / 3 | 1; }

// Only then can the last bit of a float decide a result.
bool rounds_or_compares(const Graph& graph) {
  static const std::set<std::string_view> kRounding = {"floor",     "Floor", "ceil", "Ceiling",
                                                       "round",     "trunc", "sign", "floor_divide",
                                                       "remainder", "fmod"};
  return std::ranges::any_of(graph.ops, [&](const Op& op) {
    if (op.inputs.empty() || op.outputs.empty()) return false;
    const Value& result = graph[op.outputs[0]];
    const bool leaves_floats =
        is_float(graph[op.inputs[0]].dtype) && !is_float(result.dtype) && !result.quantization;
    return leaves_floats || kRounding.contains(op.type) || op.name.ends_with("out_mode");
  });
}

// For an empty batch, XNNPACK leaves the height and width of a window's result unset. To resize an
// empty image, the kernels read past it, and a product over no terms leaves its result as it was.
bool may_be_empty(const Graph& graph) {
  return std::ranges::none_of(graph.ops, [&](const Op& op) {
    const bool slides = op.is_xnnpack() && (op.kind == Kind::Convolution || op.kind == Kind::Pool);
    const bool may_have_no_terms =
        op.is_kernel() && op.kind == Kind::MatMul && graph[op.inputs.at(1)].dynamic;
    return (slides || may_have_no_terms || op.kind == Kind::Resize) &&
           graph[op.inputs.at(0)].dynamic;
  });
}

// By input, a number that its integers are compared with, as token ids are with that of the
// padding.
std::map<size_t, double> pad_tokens_of(const Graph& graph) {
  const Dataflow flow(graph);
  std::map<size_t, double> tokens;
  for (const Op& op : graph.ops) {
    if (!op.is(Aten::Eq, Aten::Ne) || op.inputs.empty()) continue;
    const auto input =
        std::ranges::find(graph.inputs, passes::behind_reshapes(graph, flow, op.operand()));
    const auto token =
        op.inputs.size() == 1 ? literal_in(op, "other") : uniform_element(graph[op.inputs.back()]);
    if (input != graph.inputs.end() && token && graph[*input].rank() > 0 &&
        (graph[*input].dtype == DType::I64 || graph[*input].dtype == DType::I32))
      tokens.emplace(input - graph.inputs.begin(), *token);
  }
  return tokens;
}

void pad_with(double token, Value& ids) {
  std::vector<double> elements = elements_of(ids);
  const int64_t length = ids.shape.back();
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (i % length >= odd_part_of(length)) elements[i] = token;
  }
  ids.data = encode_elements(ids.dtype, elements);
}

// Sizes that show one axis taken for another.
std::vector<Shapes> unequal_shapes(const Graph& graph, const std::vector<AxisGroup>& groups) {
  constexpr size_t kMostAlone = 4;  // each refusal costs a load
  if (groups.size() < 2) return {};
  std::vector all = {
      resized(graph, groups, [&](size_t i) { return groups[i].bound / 2; }),
      resized(graph, groups,
              [&](size_t i) { return odd_part_of(groups[i].bound) + static_cast<int64_t>(i); }),
      resized(graph, groups, [](size_t) { return 1; })};
  for (size_t alone = 0; alone < std::min(groups.size(), kMostAlone); ++alone) {
    for (const int64_t size : {odd_part_of(groups[alone].bound), int64_t{1}})
      all.push_back(
          resized(graph, groups, [&](size_t i) { return i == alone ? size : groups[i].bound; }));
  }
  return all;
}

}  // namespace

CallPlan::CallPlan(const Graph& graph, Extent extent, Shelf& shelf)
    : graph_(graph),
      extent_(extent),
      shelf_(shelf),
      maker_(graph, 2),
      spare_calls_(extent == Extent::Full ? spare_calls_of(graph) : 0) {}

Values CallPlan::made(const Shapes& shapes, const Filling& filling) {
  return shelf_.shelved(maker_.make(shapes, filling));
}

bool CallPlan::has(InputTest test) const {
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    if ((maker_.*test)(i)) return true;
  }
  return false;
}

std::vector<TrialCall> CallPlan::opening(const std::optional<TrialCall>& example) {
  std::vector calls = {example ? *example : TrialCall{shelf_.shelved(made_up_inputs(graph_))}};
  const auto add = [&](const Filling& filling, const char* kind) {
    calls.push_back({made(largest_shapes(graph_), filling), Role::Ordinary, kind});
  };
  const bool has_masks = has(&InputMaker::is_mask);
  const bool branches = std::ranges::count(graph_.ops, Kind::Jump, &Op::kind) > 0;
  add({.off = kSomeOff}, "");
  if (graph_.inputs.empty()) return calls;
  if (has_masks || branches) add({.off = 1}, has_masks ? "masks off" : "");
  add_sizes(calls);
  if (extent_ == Extent::Brief) return calls;
  for (const auto& [input, token] : pad_tokens_of(graph_)) {
    if (maker_.is_mask(input)) continue;
    add({}, "padded ids");
    pad_with(token, calls.back().inputs[input]);
  }
  // A logarithm or a root of the others gives NaNs, which would agree whatever came after.
  add({Floats::Positive, kSomeOff, true}, "positive values");
  if (branches || spare_calls_ > 0) add({}, "");
  // A branch may go wrong only when it is taken again.
  if (branches) add({.off = 1}, "");
  return calls;
}

void CallPlan::add_sizes(std::vector<TrialCall>& calls) {
  const std::vector<AxisGroup> groups = varying_axes(graph_);
  std::vector<Shapes> all;
  for (const int64_t bound : bounds_of(groups)) {
    std::vector<int64_t> sizes = {odd_part_of(bound), 1};
    // Half, in case sizes must be multiples; and the least that export states.
    if (extent_ == Extent::Full) sizes.insert(sizes.begin(), {bound / 2, 2});
    for (const int64_t size : sizes) all.push_back(with_bound_at(graph_, groups, bound, size));
  }
  if (extent_ == Extent::Full)
    std::ranges::move(unequal_shapes(graph_, groups), std::back_inserter(all));
  std::set<Shapes> seen = {largest_shapes(graph_)};
  for (const Shapes& shapes : all) {
    if (seen.insert(shapes).second)
      calls.push_back({made(shapes, {.off = kSomeOff}), Role::Resized});
  }
}

Values CallPlan::refilled(Values inputs, InputTest test, const Filling& filling) {
  const Values fresh = made(shapes_of(inputs), filling);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if ((maker_.*test)(i)) inputs[i] = fresh[i];
  }
  return inputs;
}

// A few integers may be the lengths from which the method makes its masks.
void CallPlan::add_counts(std::vector<TrialCall>& calls, Values inputs, int64_t count) const {
  bool has_counts = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& input = inputs[i];
    if (!maker_.is_mask(i) || input.rank() > 1 ||
        (input.dtype != DType::I32 && input.dtype != DType::I64))
      continue;
    input.data =
        encode_elements(input.dtype, std::vector(input.elements(), static_cast<double>(count)));
    has_counts = true;
  }
  if (has_counts)
    calls.push_back({std::move(inputs), Role::Edge, fmt::format("counts of {}", count)});
}

void CallPlan::add_lengths(std::vector<TrialCall>& calls, const Values& accepted) {
  // A count that is off in its last bit may pick the wrong element at only one length in ten.
  const size_t wanted = rounds_or_compares(graph_) ? 40 : 4;
  const bool has_masks = has(&InputMaker::is_mask);
  int64_t longest = 1;
  for (const Value& input : accepted) {
    for (const int64_t size : input.shape) longest = std::max(longest, size);
  }
  std::vector<int64_t> lengths(std::min<int64_t>(longest, UINT16_MAX));
  std::iota(lengths.begin(), lengths.end(), 1);
  std::ranges::shuffle(lengths, std::mt19937(1));
  lengths.resize(std::min({lengths.size(), wanted, spare_calls_ + (has_masks ? 1 : 0)}));
  for (const int64_t length : lengths) {
    if (has_masks) {
      calls.push_back({refilled(accepted, &InputMaker::is_mask, {.length = length}), Role::Ordinary,
                       fmt::format("masks of length {}", length)});
      add_counts(calls, accepted, length);
    } else if (has(&InputMaker::is_signal)) {  // any of them may be a mask that multiplies
      calls.push_back(
          {refilled(accepted, &InputMaker::is_signal, {.floats = Floats::Steps, .length = length}),
           Role::Edge, fmt::format("{} ones, then zeros", length)});
    }
  }
}

void CallPlan::add_edge(std::vector<TrialCall>& calls, const Values& like, Floats floats) {
  static const std::map<Floats, const char*> kKinds = {
      {Floats::Zeros, "all zeros"},        {Floats::Ones, "all ones"},
      {Floats::Equal, "equal values"},     {Floats::Wholes, "small whole numbers"},
      {Floats::Wide, "a wide spread"},     {Floats::Pixels, "whole numbers up to 255"},
      {Floats::LargeMean, "a large mean"}, {Floats::Huge, "the range of fp16"}};
  if (has(&InputMaker::is_signal))
    calls.push_back(
        {refilled(like, &InputMaker::is_signal, {floats}), Role::Edge, kKinds.at(floats), floats});
}

// These cost little, and an axis of size 1 takes other paths through the kernels.
void CallPlan::add_smallest(std::vector<TrialCall>& calls, const Values& smallest) {
  if (has(&InputMaker::is_mask))
    calls.push_back({made(shapes_of(smallest), {.off = 1}), Role::Resized, "masks off"});
  if (has(&InputMaker::is_signal))
    calls.push_back({refilled(smallest, &InputMaker::is_signal, {Floats::Positive}), Role::Resized,
                     "positive values"});
  for (const Floats floats : {Floats::Zeros, Floats::Equal, Floats::LargeMean})
    add_edge(calls, smallest, floats);
}

std::vector<TrialCall> CallPlan::sequel(const Values& first, const Values& smallest) {
  std::vector<TrialCall> calls;
  add_edge(calls, first, Floats::Zeros);
  if (extent_ == Extent::Brief) return calls;
  add_lengths(calls, first);
  if (shapes_of(smallest) != shapes_of(first)) add_smallest(calls, smallest);
  if (may_be_empty(graph_)) {
    const std::vector<AxisGroup> groups = varying_axes(graph_);
    for (const int64_t bound : bounds_of(groups))
      calls.push_back({made(with_bound_at(graph_, groups, bound, 0)), Role::Edge});
  }
  // The largest values come last, since a state may keep them.
  const bool is_quick = spare_calls_ >= kQuickSpareCalls;
  add_edge(calls, first, Floats::Ones);
  for (const Floats floats : {Floats::Equal, Floats::Wholes, Floats::Wide}) {
    if (is_quick) add_edge(calls, first, floats);
  }
  add_edge(calls, first, Floats::Pixels);
  add_edge(calls, first, Floats::LargeMean);
  if (is_quick || std::ranges::count(graph_.values, DType::F16, &Value::dtype) > 0)
    add_edge(calls, first, Floats::Huge);
  return calls;
}

}  // namespace modelwhy
