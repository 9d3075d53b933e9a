// The rates of nodes come from a Target. Those of kernels are rounded from traces of the benchmark
// models: AMD EPYC (Zen 5), two threads, ExecuTorch 1.6.0 with the optimized kernels.
// benchmarks/cost_model.py compares them with a new trace.

#include "cost/executorch_time.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "analysis/work.h"
#include "backends/vulkan/nodes.h"
#include "base/divide.h"
#include "cost/slow_paths.h"
#include "cost/vulkan_time.h"
#include "formats/executorch/pointer_tables.h"
#include "ir/ops/kernels.h"
#include "ir/ops/views.h"

namespace modelwhy {
namespace {

constexpr double kNsPerMs = 1e6;
constexpr double kDelegateCallMs = 0.001;  // besides its nodes
constexpr double kKernelCallNs = 200;
constexpr double kTinyNodeNs = 200;

constexpr double kPadNsPerRow = 8;  // 20 on a Zen 2
constexpr double kSliceNsPerRow = 4;
constexpr double kJoinNsPerRow = 2;
constexpr double kSoftmaxNsPerRow = 20;
constexpr double kBroadcastNsPerRow = 2;
constexpr double kCopyNsPerByte = 0.015;
constexpr double kWeightNsPerByte = 0.018;  // streamed from memory, since weights outgrow the cache

constexpr double kBlasNsPerFlop = 0.011;
constexpr double kLoopNsPerFlop = 0.4;  // of addmm, which has only plain loops

// For each element of a kernel's largest tensor. Portable kernels work out every index anew.
double kernel_ns_per_element(const Op& op) {
  // clang-format off
  static const std::map<std::string_view, double> kByType = {
      {"_native_batch_norm_legit_no_training", 0.4}, {"_softmax", 3}, {"any", 0.2},
      {"clamp", 0.6}, {"expand_copy", 0.3}, {"flip", 6}, {"full", 0.15}, {"full_like", 0.15}, {"index", 22},
      {"logical_not", 0.15}, {"mean", 0.45}, {"native_layer_norm", 0.8}, {"permute_copy", 3.5},
      {"pow", 3.2}, {"sum", 0.7}, {"upsample_nearest2d", 1.5}, {"where", 3.1}};
  // clang-format on
  if (const auto found = kByType.find(op.type); found != kByType.end()) return found->second;
  if (executorch::is_optimized_kernel(op)) return 0.25;
  if (op.kind == Kind::Cast) return 0.6;
  return op.kind == Kind::Compare ? 1.1 : 1.8;
}

double largest_tensor(const Graph& graph, const Op& op) {
  int64_t largest = 0;
  for (const ValueId output : op.outputs) largest = std::max(largest, graph[output].elements());
  if (op.kind == Kind::Reduce || op.kind == Kind::Pool) {
    for (const ValueId input : op.inputs) largest = std::max(largest, graph[input].elements());
  }
  return static_cast<double>(largest);
}

// Indexing has a fast path for one list of positions along the first axis.
bool copies_rows(const Graph& graph, const Op& op) {
  if (!op.is(Aten::Index)) return op.is(Aten::Embedding, Aten::IndexSelect);
  const Attr* indices = op.find("indices");
  return op.inputs.size() == 2 && graph[op.inputs[1]].rank() == 1 && indices != nullptr &&
         indices->items.size() == 1;
}

// The kernel for convolutions has only plain loops, and works out its indices anew for each window
// of each channel.
double convolution_ns_per_flop(const Graph& graph, const Op& op) {
  const ValueId weight = op.input("weight");
  const Ints shape = weight == kNoValue ? Ints() : graph[weight].logical_shape();
  const int64_t taps = shape.size() > 2 ? element_count({shape.begin() + 2, shape.end()}) : 1;
  return 0.22 + 0.5 / static_cast<double>(std::max<int64_t>(taps, 1));
}

double kernel_ns(const Graph& graph, const Op& op, const Work& work) {
  switch (op.kind) {
    case Kind::Convolution:
      return work.flops * convolution_ns_per_flop(graph, op);
    case Kind::Linear:
    case Kind::MatMul:
      return executorch::is_optimized_kernel(op)
                 ? work.flops * kBlasNsPerFlop + work.bytes * 2 * kWeightNsPerByte
                 : work.flops * kLoopNsPerFlop;
    case Kind::Copy:
    case Kind::Reshape:
    case Kind::Slice:
    case Kind::Concat:
    case Kind::Pad:
    case Kind::Scatter:
      return work.bytes * kCopyNsPerByte;
    case Kind::Pool:
      return work.flops * 1.2;
    case Kind::Delegate:
      return work.bytes * kCopyNsPerByte +
             (op.payload ? static_cast<double>(op.payload->data.size()) * kWeightNsPerByte : 0);
    default:
      if (copies_rows(graph, op)) return work.bytes * kCopyNsPerByte;
      return largest_tensor(graph, op) * kernel_ns_per_element(op);
  }
}

// XNNPACK pads a row at a time. A row is the last axis, or as many last axes as have no padding.
double padded_rows(const Graph& graph, const Op& pad) {
  const Ints& from = graph[pad.inputs.at(0)].shape;
  Ints rows = graph[pad.outputs.at(0)].shape;
  if (rows.empty() || rows.size() != from.size()) return 1;
  const bool joins_axes = rows.back() == from.back();
  rows.pop_back();
  while (joins_axes && !rows.empty() && rows.back() == from[rows.size() - 1]) rows.pop_back();
  return static_cast<double>(element_count(rows));
}

double rows_of(const Value& tensor) {
  if (tensor.rank() == 0 || tensor.elements() == 0) return 0;
  return static_cast<double>(tensor.elements()) / static_cast<double>(tensor.shape.back());
}

// An op with a number for each channel makes a call for each row.
double broadcast_rows(const Graph& graph, const Op& op) {
  const auto is_one_row = [&](ValueId input) {
    return graph[input].elements() > 1 && rows_of(graph[input]) == 1;
  };
  return std::ranges::any_of(op.inputs, is_one_row) ? rows_of(graph[op.result()]) : 0;
}

// A slice or a join copies a row at a time too. A row begins at the last axis that is cut.
double copied_rows(const Value& whole, const Value& part) {
  const auto cut = std::ranges::mismatch(part.shape.rbegin(), part.shape.rend(),
                                         whole.shape.rbegin(), whole.shape.rend());
  if (cut.in1 == part.shape.rend()) return 1;
  return static_cast<double>(element_count({cut.in1 + 1, part.shape.rend()}));
}

// Its kernels take 3, 4, 9 or 25 taps, and cost as many.
double depthwise_ns(const Op& op, double elements, const Target& target) {
  const int64_t taps = ConvolutionOp{op}.window(1).taps * ConvolutionOp{op}.window(2).taps;
  const int64_t paid = taps <= 4 ? std::max<int64_t>(taps, 3) : taps <= 9 ? 9 : kMostDepthwiseTaps;
  return 2 * elements * static_cast<double>(paid) / target.depthwise_gflops;
}

double product_ns(const Graph& graph, const Op& op, const Work& work, const Target& target) {
  const Value& result = graph[op.result()];
  if (result.elements() == 0 || result.rank() == 0) return 0;
  const auto convolution = as<ConvolutionOp>(op);
  const int64_t groups = convolution ? std::max<int64_t>(convolution->groups(), 1) : 1;
  const double channels = static_cast<double>(result.shape.back()) / static_cast<double>(groups);
  const std::optional<SlowPath> slow = slow_path_of(graph, op);
  if (groups > 1 && channels == 1 && !slow)
    return depthwise_ns(op, static_cast<double>(result.elements()), target);
  const auto is_wide = [&](size_t axis) {
    return convolution->window(axis).taps > 1 || convolution->window(axis).stride > 1;
  };
  const double gflops =
      convolution && (is_wide(1) || is_wide(2)) ? target.convolution_gflops : target.matmul_gflops;
  const double idle_lanes =
      std::ceil(channels / target.channel_tile) * target.channel_tile / channels;
  const double slowdown =
      slow && slow->cause != SlowPath::Cause::FewChannels ? slow->slowdown : idle_lanes;
  if (bits_of(graph[op.operand()].dtype) != 8) return work.flops * slowdown / gflops;
  const int64_t read = std::max<int64_t>(graph[op.operand()].shape.back() / groups, 1);
  const double idle_reads =
      static_cast<double>(divide_up(read, kInt8ChannelRun) * kInt8ChannelRun) /
      static_cast<double>(read);
  return work.flops * slowdown * idle_reads / gflops / target.int8_speedup;
}

double node_ns(const Graph& graph, const Op& op, const Work& work, bool weights_are_cached,
               const Target& target) {
  const double pass_ns = work.bytes / (work.bytes > target.cache_mb * 1e6 ? target.memory_gb_per_s
                                                                          : target.cache_gb_per_s);
  switch (op.kind) {
    case Kind::Convolution:
    case Kind::Linear:
    case Kind::MatMul: {
      // A kernel waits for its weights. They do not arrive while it multiplies.
      const auto weights = static_cast<double>(graph[op.inputs[1]].bytes());
      const double waiting =
          weights_are_cached || op.kind == Kind::MatMul ? 0 : weights / target.memory_gb_per_s;
      return std::max(product_ns(graph, op, work, target) + waiting,
                      weights_are_cached ? work.bytes / target.cache_gb_per_s : pass_ns);
    }
    case Kind::Pad:
      return pass_ns + padded_rows(graph, op) * kPadNsPerRow * target.kernel_slowdown;
    case Kind::Slice:
      return std::max(pass_ns, copied_rows(graph[op.operand()], graph[op.result()]) *
                                   kSliceNsPerRow * target.kernel_slowdown);
    case Kind::Concat:
      return std::max(pass_ns, copied_rows(graph[op.result()], graph[op.operand()]) *
                                   static_cast<double>(op.inputs.size()) * kJoinNsPerRow *
                                   target.kernel_slowdown);
    case Kind::Transpose: {
      constexpr double kSlowInInt8 = 13;
      if (bits_of(graph[op.result()].dtype) == 8 && is_slow_in_int8(graph, op))
        return kSlowInInt8 * pass_ns;
      const Ints order = TransposeOp{op}.order();
      const bool moves_rows = order.empty() || order.back() + 1 == std::ssize(order);
      return (moves_rows ? 1 : 2.5) * pass_ns;
    }
    case Kind::Binary:  // in int8 it widens, multiplies and rounds each byte
      return std::max((graph[op.result()].quantization && op.is(Xnn::Multiply) ? 4 : 1) * pass_ns,
                      broadcast_rows(graph, op) * kBroadcastNsPerRow * target.kernel_slowdown);
    case Kind::Softmax:
      return std::max(1.5 * pass_ns,
                      rows_of(graph[op.result()]) * kSoftmaxNsPerRow * target.kernel_slowdown);
    case Kind::Resize:
      return 3 * pass_ns;
    default:
      return pass_ns;
  }
}

// By op, whether it is a node of a delegate that has been called already.
std::vector<bool> find_repeats(const Graph& graph) {
  std::set<std::pair<const Payload*, int32_t>> nodes_run;
  std::vector<bool> repeats;
  for (const Op& op : graph.ops)
    repeats.push_back(op.payload && !nodes_run.emplace(op.payload.get(), op.node).second);
  return repeats;
}

// Each node packs a copy of its own.
bool weights_fit_cache(const Graph& graph, const std::vector<bool>& repeats, const Target& target) {
  double bytes = 0;
  for (size_t id = 0; id < repeats.size(); ++id) {
    if (const auto layer = as<LayerOp>(graph.ops[id]); layer && !repeats[id])
      bytes += static_cast<double>(graph[layer->weight()].bytes());
  }
  return bytes <= target.cache_mb * 1e6;
}

double op_ms(const Graph& graph, const Op& op, bool weights_are_cached, const Target& target) {
  if (vulkan::is_in_call(op)) return vulkan_op_ms(graph, op);
  if (op.kind == Kind::Label || op.kind == Kind::Join ||
      (op.kind == Kind::View && op.attrs.empty()))
    return 0;
  if (op.kind >= Kind::View && op.kind != Kind::Delegate) return kKernelCallNs / 3 / kNsPerMs;
  const Work work = work_of(graph, op);
  if (!op.is_xnnpack())
    return (kKernelCallNs + kernel_ns(graph, op, work)) * target.kernel_slowdown / kNsPerMs;
  if (op.kind == Kind::Reshape) return 0;  // done in place, or made a view
  const double start_ns =
      target.node_us * (work.bytes > kMostBytesOnOneThread ? 1000 : kTinyNodeNs);
  const double table_ms =
      executorch::has_transient_table(op) ? table_building_ms(graph, op, target) : 0;
  return (start_ns + node_ns(graph, op, work, weights_are_cached, target)) / kNsPerMs + table_ms;
}

}  // namespace

// It cost 11% of the time of twelve 3x3 convolutions of 32 channels on a Zen 5.
double table_building_ms(const Graph& graph, const Op& op, const Target& target) {
  constexpr double kPasses = 3;
  return kPasses * static_cast<double>(executorch::table_bytes(graph, op)) /
         target.memory_gb_per_s / kNsPerMs;
}

// A trace has only the sum, which is divided as predicted. A prediction counts a node's part in its
// op.
Overhead overhead_of(const Graph& graph, const OpTimes& times) {
  const double all =
      std::accumulate(times.delegate_overhead_ms.begin(), times.delegate_overhead_ms.end(), 0.0);
  const auto count = [&](auto is_counted) {
    return static_cast<double>(std::ranges::count_if(graph.ops, is_counted));
  };
  const double calls_ms = kDelegateCallMs * count(starts_call);
  const double nodes_ms = kTinyNodeNs / kNsPerMs * count(&Op::is_xnnpack);
  if (times.basis == Basis::Predicted || nodes_ms == 0) return {all};
  return {all * calls_ms / (calls_ms + nodes_ms), all * nodes_ms / (calls_ms + nodes_ms)};
}

OpTimes predicted_times(const Graph& graph, const Target& target, bool is_alone) {
  const std::vector<bool> repeats = find_repeats(graph);
  const bool all_are_cached = is_alone || weights_fit_cache(graph, repeats, target);
  OpTimes times;
  for (const Op& op : graph.ops) {
    const bool ran_before = repeats[times.op_ms.size()];
    times.op_ms.push_back(op_ms(graph, op, all_are_cached || ran_before, target));
    if (op.instruction >= 0) times.delegate_overhead_ms.resize(op.instruction + 1);
    if (op.node == 0 && op.is_xnnpack())
      times.rest_ms += times.delegate_overhead_ms.back() = kDelegateCallMs;
  }
  for (const vulkan::Call& call : vulkan::calls_in(graph))
    times.rest_ms += times.delegate_overhead_ms.at(graph.ops[call.begin].instruction) =
        kVulkanWaitMs;
  return times;
}

}  // namespace modelwhy
