// A factor for each channel passes through a ReLU, a pool or a sum, and ends in the weights of the
// layers on either side. So it costs nothing, if all the values that it reaches are of this kind.

#include "quantize/equalize.h"

#include <algorithm>

#include "base/parallel.h"
#include "ir/ops/views.h"
#include "quantize/classes.h"
#include "quantize/factors.h"
#include "rewrite/facts/match.h"

namespace modelwhy::quantize {
namespace {

// A multiplication of its own costs a pass over the tensor, so it must at least halve the noise.
constexpr double kMostNoiseForAPass = 0.5;
constexpr double kMostNoiseIfFolded = 0.8;

bool keeps_channels(const Graph& graph, const Op& op) {
  const size_t last = graph[op.result()].rank() - 1;
  if (const auto transpose = as<TransposeOp>(op))
    return std::cmp_equal(transpose->order().back(), last);
  if (const auto join = as<ConcatOp>(op)) return join->axis() != last;
  const bool has_all = graph[op.operand()].shape.back() == graph[op.result()].shape.back();
  if (op.is(Xnn::StaticConstantPad)) return has_all && PadOp{op}.value() == 0;
  if (op.is(Xnn::StaticSlice)) return has_all;
  return op.is(Xnn::StaticReshape, Xnn::Clamp, Xnn::LeakyReLU, Xnn::MaxPooling2d, Xnn::AvgPooling2d,
               Xnn::GlobalAvgPooling2d, Xnn::StaticResizeBilinear2D) ||
         (op.kind == Kind::View && op.attrs.empty());
}

class Equalizer {
 public:
  Equalizer(const Graph& graph, const std::vector<const Layer*>& layers, size_t method,
            const Observations& observations)
      : graph_(graph), flow_(graph), observations_(observations), classes_(graph) {
    for (const Layer* layer : layers) {
      if (layer->has_one_node() && layer->uses[0].method == method)
        layers_[layer->uses[0].id] = layer;
    }
    for (OpId id = 0; id < std::ssize(graph.ops); ++id) follow(id);
  }

  Scaling run(int64_t group_size) {
    std::vector<Job> jobs = all_jobs();
    in_parallel("Equalizing channels", std::vector<uint64_t>(jobs.size()), 0, [&](size_t i) {
      jobs[i].factors = best_factors(jobs[i].readers, jobs[i].most, group_size);
    });
    Scaling scaling;
    for (const Job& job : jobs) {
      if (job.factors.noise > (job.is_folded ? kMostNoiseIfFolded : kMostNoiseForAPass)) continue;
      for (const ValueId value : job.values)
        (job.is_folded ? scaling.folded : scaling.multiplied)[value] = job.factors.by_channel;
    }
    return scaling;
  }

 private:
  struct Job {
    std::vector<ValueId> values;
    bool is_folded = true;
    std::vector<Reader> readers;
    Vector most;
    Factors factors;
  };

  bool is_plain(ValueId id) const {
    const Value& value = graph_[id];
    return passes::is_plain_float(value) && value.dtype == DType::F32 && value.rank() > 0 &&
           value.elements() > 0;
  }

  // Of two tensors that are multiplied, the one that takes the product's factors.
  ValueId carrier_of(const BinaryOp& product) const {
    const auto merit = [&](ValueId value) {
      return std::pair(graph_[value].elements(),
                       layers_.contains(flow_.producer(value)) && flow_.has_one_use(value));
    };
    return std::ranges::max(product.lhs(), product.rhs(), {}, merit);
  }

  void follow(OpId id) {
    const Op& op = graph_.ops[id];
    const auto fix = [&](const std::vector<ValueId>& values) {
      fixed_.insert(fixed_.end(), values.begin(), values.end());
    };
    const auto plain = [&](ValueId value) {
      return is_plain(value) || graph_[value].is_constant();
    };
    const bool is_known = flow_.is_movable(op) && op.outputs.size() == 1 && !op.inputs.empty() &&
                          is_plain(op.result()) && std::ranges::all_of(op.inputs, plain);
    const std::optional<size_t> constant = is_known ? constant_slot(graph_, op) : std::nullopt;
    if (is_known && (layers_.contains(id) || (constant && op.is(Xnn::Multiply)))) {
      ends_.push_back(op.result());
      ends_.push_back(op.inputs[constant == 0U ? 1 : 0]);
    } else if (is_known && op.is(Xnn::Multiply) && BinaryOp{op}.lhs() != BinaryOp{op}.rhs()) {
      const ValueId carrier = carrier_of({op});
      for (const ValueId input : op.inputs)
        input == carrier ? classes_.join(input, op.result()) : fix({input});
    } else if (is_known && constant) {
      ends_.push_back(op.result());
      classes_.join(op.inputs[1 - *constant], op.result());
    } else if (is_known && is_plain(op.operand()) &&
               (op.is(Xnn::Add, Xnn::Subtract) || keeps_channels(graph_, op))) {
      for (const ValueId input : op.inputs) classes_.join(input, op.result());
    } else {
      fix(op.inputs);
      fix(op.outputs);
    }
  }

  // The largest factors that the clamps of these values leave room for.
  std::optional<Vector> room_of(const std::vector<ValueId>& values, int64_t channels) const {
    Vector most = Vector::Constant(channels, INFINITY);
    for (const ValueId value : values) {
      if (flow_.producer(value) == kNoOp || flow_.is_returned(value) || !is_plain(value) ||
          graph_[value].shape.back() % channels != 0)
        return {};
      const Op& op = graph_.ops[flow_.producer(value)];
      const std::optional<Bounds> clamp = op.is_xnnpack() ? clamp_of(op) : std::nullopt;
      if (!clamp) continue;
      if ((clamp->low != 0 && clamp->low != -INFINITY) || clamp->high <= 0) return {};
      if (clamp->high == INFINITY) continue;
      const Channels* seen = observed(observations_, value);
      if (seen == nullptr || seen->highs().size() != channels) return {};
      // A dead channel gets little, as it is not known how far it may go.
      const auto cap = static_cast<float>(clamp->high);
      most = most.min((cap / (kRoomBeyondSamples * seen->highs().max(cap / 32))).max(1));
    }
    return most;
  }

  std::vector<Job> all_jobs() {
    std::map<ValueId, Job> by_class;
    for (const auto& [id, layer] : layers_) {
      const ValueId input = graph_.ops[id].operand();
      const Channels* seen = observed(observations_, input);
      if (seen != nullptr && is_integer(layer->ladder[0]) && is_plain(input))
        by_class[classes_.of(input)].readers.push_back({layer, seen});
    }
    for (ValueId value = 0; value < std::ssize(graph_.values); ++value) {
      if (const auto job = by_class.find(classes_.of(value)); job != by_class.end())
        job->second.values.push_back(value);
    }
    const auto channels_of = [](const Job& job) { return job.readers[0].input->highs().size(); };
    for (const ValueId value : ends_) {
      const auto job = by_class.find(classes_.of(value));
      if (job != by_class.end() &&
          (!is_plain(value) || graph_[value].shape.back() != channels_of(job->second)))
        fixed_.push_back(value);
    }
    for (const ValueId value : fixed_) {
      if (const auto job = by_class.find(classes_.of(value)); job != by_class.end())
        job->second.is_folded = false;
    }
    std::vector<Job> jobs;
    std::map<ValueId, std::vector<Reader>> unfolded;
    for (auto& [leader, job] : by_class) {
      if (const auto room = job.is_folded ? room_of(job.values, channels_of(job)) : std::nullopt) {
        job.most = *room;
        jobs.push_back(std::move(job));
        continue;
      }
      for (const Reader& reader : job.readers) {
        const Op& op = reader.layer->uses[0].op;
        if (op.kind == Kind::Linear) unfolded[op.operand()].push_back(reader);
      }
    }
    for (const auto& [value, readers] : unfolded)
      jobs.push_back(
          {{value}, false, readers, Vector::Constant(graph_[value].shape.back(), INFINITY)});
    return jobs;
  }

  const Graph& graph_;
  const Dataflow flow_;
  const Observations& observations_;
  std::map<OpId, const Layer*> layers_;
  Classes classes_;             // of values with the same factors
  std::vector<ValueId> fixed_;  // that can have none
  std::vector<ValueId> ends_;   // whose factors a weight or a constant takes
};

}  // namespace

Vector Scaling::of(ValueId value) const {
  const auto found = folded.find(value);
  return found == folded.end() ? Vector() : found->second;
}

Vector Scaling::of_input(const Use& use, Precision precision) const {
  const auto found = multiplied.find(use.op.operand());
  const bool is_multiplied =
      found != multiplied.end() && is_integer(precision) && use.op.kind == Kind::Linear;
  return is_multiplied ? found->second : of(use.op.operand());
}

std::optional<size_t> constant_slot(const Graph& graph, const Op& op) {
  if (!op.is(Xnn::Add, Xnn::Subtract, Xnn::Multiply)) return {};
  for (const size_t slot : {0, 1}) {
    const Value& value = graph[op.inputs[slot]];
    // Factors would make a mask or a tall column as wide as the tensor.
    const bool stays_small =
        value.elements() == 1 || (value.rank() > 0 && graph[op.result()].rank() > 0 &&
                                  value.shape.back() == graph[op.result()].shape.back());
    if (value.is_constant() && value.dtype == DType::F32 && !value.marks.is_shared && stays_small &&
        !graph[op.inputs[1 - slot]].is_constant())
      return slot;
  }
  return {};
}

std::vector<ValueId> values_to_equalize(const Graph& graph, const std::vector<const Use*>& uses) {
  std::vector<ValueId> values;
  for (const Use* use : uses) {
    if (!use->is_lookup()) values.push_back(use->op.operand());
  }
  const Dataflow flow(graph);
  for (const Op& op : graph.ops) {
    const std::optional<Bounds> clamp = op.is_xnnpack() ? clamp_of(op) : std::nullopt;
    if (clamp && std::isfinite(clamp->high) && flow.is_movable(op) &&
        passes::is_plain_float(graph[op.result()]) && graph[op.result()].rank() > 0)
      values.push_back(op.result());
  }
  return values;
}

Scaling equalize(const Graph& graph, const std::vector<const Layer*>& layers, size_t method,
                 const Observations& observations, int64_t group_size) {
  return Equalizer(graph, layers, method, observations).run(group_size);
}

}  // namespace modelwhy::quantize
