// Two files of one network seldom have the same ops: one fuses a ReLU, or folds a norm into the
// weights. What their layers read is the same up to a factor and an offset for each channel, so
// those tensors are paired, by their size and their likeness.

#include "tasks/parting.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "device/taps.h"
#include "evaluate/plain.h"
#include "ir/dataflow.h"
#include "ir/elements.h"
#include "ir/ops/nodes.h"
#include "rewrite/facts/match.h"
#include "tasks/op_rows.h"
#include "verify/player.h"

namespace modelwhy {
namespace {

constexpr int64_t kMostElementsCompared = 100'000'000;
constexpr int64_t kMostInAChannel = 4096;
constexpr size_t kMostCandidates = 6;
constexpr double kRoundingDecibels = 70;
constexpr double kHarmlessDecibels = 40;

// What a layer reads, and the last layer before it.
struct LayerInput {
  ValueId value = kNoValue;
  OpId source = kNoOp;
  bool is_channels_first = false;
  int64_t channels = 1;
  int64_t elements = 0;
  std::vector<float> rows;  // some of each sample's
};

// The operand that is no weight, if the op is a layer.
ValueId activation_of(const Graph& graph, const Dataflow& flow, const Op& op) {
  if (op.kind != Kind::Convolution && op.kind != Kind::Linear && op.kind != Kind::MatMul)
    return kNoValue;
  std::vector<ValueId> varying;
  std::ranges::copy_if(op.inputs, std::back_inserter(varying), [&](ValueId input) {
    return graph[input].storage != Storage::External && !flow.is_input_independent(input);
  });
  const bool is_mean = op.kind != Kind::Convolution && graph[op.result()].rank() > 0 &&
                       graph[op.result()].shape.back() == 1;
  return varying.size() == 1 && !is_mean ? varying[0] : kNoValue;
}

class LayerInputs {
 public:
  explicit LayerInputs(const RunnableMethod& method) : method_(method), graph_(method.graph) {
    const Dataflow flow(graph_);
    std::vector<OpId> sources(graph_.values.size(), kNoOp);
    std::set<ValueId> taken;
    int64_t total = 0;
    for (OpId id = 0; id < std::ssize(graph_.ops); ++id) {
      const Op& op = graph_.ops[id];
      ValueId value = activation_of(graph_, flow, op);
      OpId latest = value == kNoValue ? kNoOp : id;
      for (const ValueId input : op.inputs) latest = std::max(latest, sources[input]);
      for (const ValueId output : op.outputs) sources[output] = latest;
      if (value == kNoValue) continue;
      last_ = id;
      if (executorch::cannot_leave_delegate(graph_[value]))
        value = graph_.ops.at(flow.producer(value)).operand();
      const Value& tensor = graph_[value];
      if (sources[value] == kNoOp || tensor.rank() == 0 || !flow.is_stable(value) ||
          !passes::is_movable_by_node(tensor) || !taken.insert(value).second ||
          (total += tensor.elements()) > kMostElementsCompared)
        continue;
      inputs.push_back({value, sources[value], op.is_kernel() && op.kind == Kind::Convolution});
    }
  }

  void run() {
    std::vector<ValueId> taps;
    taps.reserve(inputs.size());
    for (const LayerInput& input : inputs) taps.push_back(input.value);
    TempDir scratch;
    Player player(method_.run);
    player.load(write_alone(method_.model, with_taps(graph_, taps), scratch.new_path(".pte")));
    for (const Values& sample : method_.samples) {
      const Values results = player.run(sample);
      for (size_t i = 0; i < inputs.size(); ++i)
        add(results.at(graph_.outputs.size() + i), inputs[i]);
    }
  }

  std::string name_of(OpId id) const { return row_name(graph_, id) + " " + graph_.ops[id].type; }
  OpId last() const { return last_; }

  std::vector<LayerInput> inputs;

 private:
  void add(Value tensor, LayerInput& input) const {
    if (input.is_channels_first && tensor.rank() > 2) {
      tensor = plain_tensor(tensor, tensor.dtype);
      Ints order = identity_order(tensor.rank());
      std::rotate(order.begin() + 1, order.begin() + 2, order.end());
      tensor = {.dtype = tensor.dtype,
                .shape = permuted(tensor.shape, order),
                .data = transposed_data(tensor, order).made()};
    }
    if (tensor.elements() == 0) return;
    input.channels = tensor.shape.back();
    input.elements += tensor.elements();
    const Quantization steps = graph_[input.value].quantization.value_or(Quantization{.scale = 1});
    const int64_t rows = tensor.elements() / input.channels;
    const int64_t stride = (rows * std::ssize(method_.samples) / kMostInAChannel) | 1;
    for (int64_t row = 0; row < rows; row += stride) {
      for (const double number :
           elements_of(tensor.dtype, tensor.data, row * input.channels, input.channels))
        input.rows.push_back(static_cast<float>((number - steps.zero_point) * steps.scale));
    }
  }

  const RunnableMethod& method_;
  const Graph& graph_;
  OpId last_ = kNoOp;
};

// A fit for each channel is believed only if it explains nearly all of the difference.
double snr_between(const LayerInput& a, const LayerInput& b) {
  constexpr size_t kLeastRowsForOffsets = 16;
  constexpr double kMostLeftByAFit = 0.25;
  const size_t rows = a.rows.size() / a.channels;
  double signal = 0;
  double plain = 0;
  double fitted = 0;
  for (int64_t channel = 0; channel < a.channels; ++channel) {
    std::array<double, 5> sums{};  // of x, y, xx, xy and yy
    for (size_t row = 0; row < rows; ++row) {
      const double x = a.rows[row * a.channels + channel];
      const double y = b.rows[row * a.channels + channel];
      sums = {sums[0] + x, sums[1] + y, sums[2] + x * x, sums[3] + x * y, sums[4] + y * y};
      plain += (x - y) * (x - y);
    }
    signal += sums[2];
    const double share = rows >= kLeastRowsForOffsets ? 1 / static_cast<double>(rows) : 0;
    const double xy = sums[3] - sums[0] * sums[1] * share;
    const double yy = sums[4] - sums[1] * sums[1] * share;
    fitted += sums[2] - sums[0] * sums[0] * share - (yy > 0 ? xy * xy / yy : 0);
  }
  if (std::isnan(plain)) return decibels_of(INFINITY);
  const double noise = rows > 2 && fitted < kMostLeftByAFit * plain ? fitted : plain;
  return decibels_of(noise <= 0 ? 0 : noise / signal);
}

void find_steps(Parting& parting) {
  double level = kHarmlessDecibels;
  double steepest = 0;
  for (size_t i = 0; i < parting.layers.size(); ++i) {
    const double snr = parting.layers[i].snr_db;
    if (!parting.earliest && snr < kRoundingDecibels) parting.earliest = parting.steepest = i;
    if (level - snr > steepest) std::tie(steepest, parting.steepest) = std::tuple(level - snr, i);
    level = std::min(level, snr);
  }
}

}  // namespace

Parting parting_of(const RunnableMethod& first, const RunnableMethod& second,
                   double output_snr_db) {
  Parting parting{first.graph.name};
  LayerInputs a(first);
  LayerInputs b(second);
  if (a.last() == kNoOp || b.last() == kNoOp) return parting;
  a.run();
  b.run();
  std::vector<bool> is_paired(b.inputs.size());
  for (const LayerInput& input : a.inputs) {
    std::vector<std::pair<double, size_t>> candidates;
    for (size_t i = 0; i < b.inputs.size() && candidates.size() < kMostCandidates; ++i) {
      const LayerInput& other = b.inputs[i];
      if (!is_paired[i] && other.elements == input.elements && other.channels == input.channels &&
          !input.rows.empty() && other.rows.size() == input.rows.size())
        candidates.emplace_back(snr_between(input, other), i);
    }
    if (candidates.empty()) continue;
    // Where nothing is alike any more, order decides.
    constexpr double kClearlyMoreAlike = 3;
    auto best = std::ranges::max(candidates);
    if (best.first < std::max(candidates[0].first, 0.0) + kClearlyMoreAlike) best = candidates[0];
    is_paired[best.second] = true;
    parting.layers.push_back(
        {a.name_of(input.source), b.name_of(b.inputs[best.second].source), best.first});
  }
  if (parting.layers.empty() && !a.inputs.empty()) return parting;
  parting.layers.push_back({a.name_of(a.last()), b.name_of(b.last()), output_snr_db});
  find_steps(parting);
  return parting;
}

}  // namespace modelwhy
