#include "quantize/package_weights.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "base/divide.h"
#include "formats/coreml/evaluate/evaluate.h"
#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"
#include "formats/coreml/window.h"
#include "passes/coreml/editor.h"
#include "quantize/rounding.h"

namespace modelwhy::quantize {
namespace {

using coreml::Node;

constexpr int64_t kLeastElements = 2048;  // as in coremltools
constexpr int kFirstWithInt8 = 16;
constexpr int kFirstWithInt4 = 18;

// Whether the op reads the value as a weight whose first axis has the output channels.
bool reads_by_rows(const Node& node, ValueId id) {
  const Op& op = node.op();
  if (std::ranges::count(op.inputs, id) != 1) return false;
  if (op.type == "gather") return op.input("x") == id && node.integer("axis", 0) == 0;
  return (op.type == "linear" || op.type == "conv") && op.input("weight") == id;
}

// What one position of a convolution's result multiplies its weights by.
void read_patch(const Node& conv, const std::vector<float>& image, const Ints& shape,
                uint64_t place, std::vector<float>& rows) {
  coreml::Offsets offsets = coreml::plain_offsets(shape);
  const auto next = [&](int64_t count) {
    return static_cast<int64_t>(std::exchange(place, place / count) % count);
  };
  offsets[0] = {offsets[0][next(shape[0])]};
  const std::vector<coreml::Window> windows = coreml::windows_of(conv);
  for (size_t i = 0; i < windows.size(); ++i) {
    const int64_t start =
        next(divide_up(shape[i + 2], windows[i].stride)) * windows[i].stride - windows[i].before;
    Ints taps;
    for (int64_t at = start; std::ssize(taps) < windows[i].size; at += windows[i].dilation)
      taps.push_back(at >= 0 && at < shape[i + 2] ? offsets[i + 2][at] : coreml::kOutside);
    offsets[i + 2] = taps;
  }
  coreml::walk(offsets, [&](int64_t offset) { rows.push_back(offset < 0 ? 0 : image[offset]); });
}

}  // namespace

// Some rows of each weight's inputs.
class PackageWeights::Rows {
 public:
  void add(const Node& node, const Value& input, int64_t most) {
    const Value& weight = node.tensor("weight");
    const int64_t width = weight.elements() / weight.shape[0];
    constexpr int64_t kWidest = 8192;  // whose products take 268 MB
    if (width > kWidest || node.integer("groups", 1) != 1) return;
    std::vector<float>& rows = by_weight_[node.op().input("weight")];
    const std::vector<float> numbers = coreml::loaded<float>(input);
    const int64_t count = input.elements() / weight.shape[1];
    for (int64_t i = 0; i < std::min(count, most); ++i) {
      if (node.type() == "conv") {
        read_patch(node, numbers, input.shape, count <= most ? i : random_(), rows);
      } else {
        const auto first =
            numbers.begin() + (count <= most ? i : static_cast<int64_t>(random_() % count)) * width;
        rows.insert(rows.end(), first, first + width);
      }
    }
  }

  Matrix of(ValueId weight, int64_t width) {
    const std::vector<float>& rows = by_weight_[weight];
    return Eigen::Map<const Matrix>(rows.data(), std::ssize(rows) / width, width);
  }

 private:
  std::map<ValueId, std::vector<float>> by_weight_;
  std::mt19937_64 random_{
      0};  // NOLINT(cert-msc*,bugprone-random-generator-seed): a repair must be repeatable
};

PackageWeights::PackageWeights(const coreml::Function& function, const Allowed& allowed,
                               Shared& shared)
    : function_(function), shared_(shared), rows_(std::make_unique<Rows>()) {
  const Graph& graph = function.graph;
  std::map<ValueId, std::vector<const Op*>> users;
  std::vector<ValueId> order;
  for (const Op& op : graph.ops) {
    for (const ValueId id : op.inputs) {
      if (users[id].empty()) order.push_back(id);
      users[id].push_back(&op);
    }
  }
  for (const ValueId id : order) {
    const Value& value = graph[id];
    const auto takes_it = [&](const Op* op) {
      return coreml::if_known([&] { return reads_by_rows(Node(graph, *op), id); }).value_or(false);
    };
    if (!value.is_constant() || !value.is_tensor() || !is_float(value.dtype) || value.rank() < 2 ||
        value.elements() < kLeastElements || value.data.empty() ||
        function.ios_version < kFirstWithInt8 || !std::ranges::all_of(users[id], takes_it) ||
        !rows_of(value, value.elements() / value.shape[0]).allFinite())
      continue;
    const Op& first = *users[id][0];
    Weight& weight = weights_.emplace_back(
        Weight{id, graph[first.outputs.at(0)].name,
               fmt::format("{} [{}]", first.type, fmt::join(value.shape, ","))});
    if (allowed.int4 && function.ios_version >= kFirstWithInt4 && value.elements() % 2 == 0)
      weight.ladder.push_back(Precision::Int4);
    weight.ladder.insert(weight.ladder.end(), {Precision::Int8, Precision::Float});
  }
}

PackageWeights::~PackageWeights() = default;

coreml::Watcher PackageWeights::watcher(size_t samples) {
  constexpr int64_t kMostRows = 4096;
  constexpr int64_t kMostNumbers = 1 << 28;  // of all weights, which is 1 GB
  int64_t widths = 1;
  for (const Weight& weight : weights_)
    widths += function_.graph[weight.id].elements() / function_.graph[weight.id].shape[0];
  const int64_t most =
      divide_up(std::min(kMostRows, kMostNumbers / widths), static_cast<int64_t>(samples));
  // A table that is also looked up is rounded to the nearest.
  std::set<ValueId> tables;
  for (const Op& op : function_.graph.ops) {
    if (op.type == "gather") tables.insert(op.input("x"));
  }
  return [this, most, tables](const Op& op, coreml::Run& run) {
    const ValueId weight = op.input("weight");
    if (std::ranges::count(weights_, weight, &Weight::id) > 0 && !tables.contains(weight))
      rows_->add(Node(function_.graph, op), run[op.input("x")], most);
  };
}

const PackageWeights::Steps& PackageWeights::steps_of(size_t index, Precision precision) {
  const Value& weight = function_.graph[weights_[index].id];
  const auto [entry, is_new] = shared_.try_emplace({weight.data.data(), precision});
  if (!is_new) return entry->second;
  const Layer layer{.weight = weight};
  const Rounded rounded = round_weight(
      {layer}, precision, 0, {rows_->of(weights_[index].id, layer.width())}, weight.dtype);
  const bool is_int4 = precision == Precision::Int4;
  entry->second = {coreml::constant_of(
                       rounded.weight.dtype, weight.shape,
                       is_int4 ? coreml::signed_nibbles(rounded.weight.data) : rounded.weight.data),
                   coreml::constant_of(weight.dtype, {layer.rows()},
                                       coreml::stored(weight.dtype, rounded.scales))};
  return entry->second;
}

coreml::Function PackageWeights::build(const Assignment& assignment) {
  coreml::Function result = function_;
  Graph& graph = result.graph;
  const std::set<ValueId> dead_before = coreml::unused_values(graph);
  std::map<ValueId, Op> expansions;
  for (size_t i = 0; i < weights_.size(); ++i) {
    if (assignment[i] == Precision::Float) continue;
    const Value old = graph[weights_[i].id];
    auto [data, scales] = steps_of(i, assignment[i]);
    data.shape = old.shape;  // another function may read the same bytes in another rank
    Op& op = expansions[weights_[i].id];
    if (result.ios_version >= kFirstWithInt4) {
      scales.shape.resize(old.rank(), 1);
      op.type = "constexpr_blockwise_shift_scale";
      coreml::pass(op, "data", {graph.add(data)});
    } else {
      op.type = "constexpr_affine_dequantize";
      coreml::pass(
          op, "axis",
          {graph.add(coreml::constant_of(DType::I32, {}, coreml::stored(DType::I32, Ints{0})))});
      coreml::pass(op, "quantized_data", {graph.add(data)});
      coreml::pass(
          op, "zero_point",
          {graph.add(coreml::constant_of(DType::I8, scales.shape,
                                         coreml::stored(DType::I8, Ints(old.shape[0], 0))))});
    }
    coreml::pass(op, "scale", {graph.add(scales)});
    Value expanded = coreml::like(old, old.dtype);
    expanded.marks.expanded = true;
    op.outputs = {result.add(expanded, (old.name.empty() ? "weight" : old.name) + "_quantized")};
  }
  std::vector<Op> ops;
  std::set<ValueId> placed;
  for (Op& op : graph.ops) {
    for (ValueId& id : op.inputs) {
      if (!expansions.contains(id)) continue;
      if (placed.insert(id).second) ops.push_back(expansions.at(id));
      id = expansions.at(id).outputs[0];
    }
    ops.push_back(std::move(op));
  }
  graph.ops = std::move(ops);
  coreml::remove_unused(graph, dead_before);
  return result;
}

}  // namespace modelwhy::quantize
