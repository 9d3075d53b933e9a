#include "passes/pipeline.h"

#include <algorithm>
#include <variant>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "passes/passes.h"
#include "rewrite/facts/match.h"
#include "rewrite/means.h"

namespace modelwhy::passes {
namespace {

using Pattern = void (*)(Rewriter&, const Op&);
using CarefulPattern = void (*)(Rewriter&, const Op&, const Numerics&);
using GraphPass = size_t (*)(Graph&, const Options&);

struct Pass {
  std::string_view name;
  std::string_view description;  // follows a count
  std::variant<CarefulPattern, Pattern, GraphPass> body;
};

// For a pattern that hands a kernel's arithmetic to XNNPACK, which may give a float another value.
template <auto kPattern>
void where_safe(Rewriter& r, const Op& op, const Numerics& numerics) {
  if (op.is_kernel() && (!is_plain_float(r[op.outputs[0]]) || !numerics.may_flush(op) ||
                         (is_approximated(op) && !numerics.may_be_approximate(op.outputs[0]))))
    return;
  if constexpr (std::is_same_v<decltype(kPattern), Pattern>) {
    kPattern(r, op);
  } else {
    kPattern(r, op, numerics);
  }
}

// clang-format off
const Pass kPasses[] = {
    {"copies", "copies and neutral operations dropped", drop_copies},
    {"duplicates", "repeated computations shared", eliminate_common_subexpressions},
    {"row-writes", "row writes joined, or reads of them forwarded", join_row_writes},
    {"softmax-guard", "softmax guards moved from the scores to the mask", shrink_softmax_guard},
    {"constants", "ops that no input reaches, or nothing needs, removed", fold_constants},
    {"broadcasts", "expanded or filled operands broadcast instead", use_broadcasting},
    {"masks", "masked fills of scores turned into clamps", where_safe<clamp_masked_scores>},
    {"mask-parts", "ops on a whole mask moved to its small parts", factor_masks},
    {"multiply-sum", "multiplications and sums turned into matmuls", where_safe<multiply_sum_to_matmul>},
    {"convolutions", "convolutions handed to XNNPACK", where_safe<lower_convolution>},
    {"upsampling", "upsamplings fused with the convolution after them", fuse_upsampling},
    {"products", "matmuls handed to XNNPACK, or given packed weights", where_safe<lower_matmul>},
    {"elementwise", "elementwise ops and softmaxes handed to XNNPACK", where_safe<lower_elementwise>},
    {"norms", "norms composed of XNNPACK nodes", where_safe<lower_norm>},
    {"reductions", "sums, means and maxima handed to XNNPACK", where_safe<lower_reduction>},
    {"pooling", "poolings and resizes handed to XNNPACK", where_safe<lower_pooling>},
    {"movement", "slices, joins, pads and permutes handed to XNNPACK", lower_movement},
    {"batch-axes", "matmuls freed from the views around them", unflatten_matmuls},
    {"views", "views of symbolic size handed to XNNPACK", lower_sized_view},
    {"round-trips", "conversions to another type and back cancelled", cancel_round_trips},
    {"activations", "decomposed activations fused", fuse_activation},
    {"slices", "slices taken from where their elements were made", simplify_slices},
    {"scales", "scalar factors merged or moved to a smaller tensor", move_scales},
    {"repeated-heads", "matmuls freed from repeated attention heads", share_repeated_heads},
    {"expands", "expands and repeats handed to XNNPACK", where_safe<lower_expand>},
    {"transposes", "transposes merged, cancelled or sunk into matmuls", merge_transposes},
    {"weights", "scales and shifts folded into weights", fold_into_weights},
    {"layouts", "ops given the axis order of their neighbours", choose_layouts},
    {"sub-pixel", "transposed convolutions freed from their zeros", use_sub_pixel_convolution},
    {"narrow-convolutions", "convolutions with few channels widened", widen_convolution},
    {"large-depthwise", "large depthwise filters split to fit XNNPACK's kernels", split_depthwise},
    {"reshapes", "ops moved ahead of a reshape", sink_reshapes},
    {"shared-weights", "matmuls with one weight joined", join_matmuls},
    {"int8", "matmuls quantized to int8", quantize_matmul},
    {"in-place", "cache updates done in place", update_states_in_place},
};

// Matchers of exported idioms run before folding dissolves them, and folding before lowering, which
// needs stored weights.
constexpr std::string_view kOnKernels =
    "copies duplicates row-writes softmax-guard copies duplicates constants copies broadcasts "
    "masks mask-parts constants duplicates multiply-sum convolutions upsampling products elementwise norms "
    "reductions pooling movement batch-axes views";
// Scales must leave a repeated head before it can be shared, and expands are lowered only if that
// failed. Layouts are chosen when the set of ops is final, and bring more scales next to weights.
constexpr std::string_view kOnNodes =
    "round-trips copies duplicates activations slices weights scales repeated-heads expands transposes duplicates layouts "
    "weights activations copies transposes";
// Means are spelled out before these. Writing in place comes last, as it pins the order of ops.
constexpr std::string_view kFinishing =
    "weights duplicates sub-pixel narrow-convolutions large-depthwise shared-weights slices reshapes int8 "
    "duplicates in-place";
// clang-format on

// Most sweeps change nothing, and so share their analyses.
struct Sweeper {
  Rewriter rewriter;
  Numerics numerics;

  Sweeper(Graph& graph, const Options& options)
      : rewriter(graph, options), numerics(graph, rewriter.flow()) {}

  size_t sweep(const Pass& pass) {
    if (const Pattern* pattern = std::get_if<Pattern>(&pass.body)) return rewriter.sweep(*pattern);
    const CarefulPattern pattern = std::get<CarefulPattern>(pass.body);
    return rewriter.sweep([&](Rewriter& r, const Op& op) { pattern(r, op, numerics); });
  }
};

// A sweep matches the graph as it was, so each link of a chain of rewrites needs another.
size_t run_to_rest(Graph& graph, const Options& options, const Pass& pass,
                   std::optional<Sweeper>& sweeper) {
  constexpr int kMostSweeps = 16;
  size_t total = 0;
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    if (!sweeper) sweeper.emplace(graph, options);
    const size_t count = sweeper->sweep(pass);
    if (count == 0) break;
    sweeper.reset();
    total += count;
  }
  return total;
}

using Counts = std::map<std::string_view, size_t>;

void run_stage(Graph& graph, const Options& options, std::string_view stage, Counts& counts) {
  const Progress progress((options.dry_run ? "Looking for repairs to " : "Rewriting ") +
                          graph.name);
  std::optional<Sweeper> sweeper;
  for (const std::string& name : split(stage, ' ')) {
    if (options.skip.contains(name) || options.skip.contains("all") ||
        (name == "int8" && !options.allow_int8))
      continue;
    progress.step(name);
    const Pass& pass = *std::ranges::find(kPasses, name, &Pass::name);
    within(fmt::format("pass {}", name), [&] {
      const GraphPass* whole = std::get_if<GraphPass>(&pass.body);
      if (whole != nullptr) sweeper.reset();
      const size_t count =
          whole != nullptr ? (*whole)(graph, options) : run_to_rest(graph, options, pass, sweeper);
      counts[pass.name] += count;
      if (count > 0 || whole != nullptr) verify(graph);
    });
  }
}

void simplify_method(Graph& graph, Options options, Counts& counts) {
  // A quantizer turns a change in a last bit into a whole step, and later layers amplify that: 5%
  // of the output in a six-layer encoder.
  options.keep_rounding = quantizes_activations(graph);
  if (options.keep_rounding) options.skip.insert({"activations", "scales", "weights"});
  run_stage(graph, options, kOnKernels, counts);
  run_stage(graph, options, kOnNodes, counts);
  Rewriter::sweep(graph, options, expand_mean);
  run_stage(graph, options, kFinishing, counts);
}

}  // namespace

std::vector<PassResult> all_passes() {
  std::vector<PassResult> all;
  for (const Pass& pass : kPasses)
    all.push_back({std::string(pass.name), std::string(pass.description)});
  return all;
}

std::vector<PassResult> simplify(Model& model, const Options& options) {
  Counts counts;
  for (Graph& graph : model.methods) simplify_method(graph, options, counts);
  std::vector<PassResult> results;
  for (const Pass& pass : kPasses) {
    if (counts[pass.name] > 0)
      results.push_back({std::string(pass.name), std::string(pass.description), counts[pass.name]});
  }
  return results;
}

Graph dry_run(Graph graph) {
  Counts counts;
  if (graph.rewrite_obstacle.empty()) simplify_method(graph, {.dry_run = true}, counts);
  return graph;
}

std::vector<bool> ops_repaired(const Graph& graph, const Graph& simplified) {
  // A node that is only rebuilt keeps its place in the file. One with a new filter counts as new.
  const auto identity = [](const Graph& owner, const Op& op) {
    const bool has_filter = op.is_xnnpack() && op.kind == Kind::Convolution;
    return std::tuple(op.instruction, op.node, has_filter ? owner[op.inputs.at(1)].shape : Ints());
  };
  std::vector<std::tuple<int32_t, int32_t, Ints>> kept;
  kept.reserve(simplified.ops.size());
  for (const Op& op : simplified.ops) kept.push_back(identity(simplified, op));
  std::ranges::sort(kept);
  std::vector<bool> repaired;
  repaired.reserve(graph.ops.size());
  for (const Op& op : graph.ops)
    repaired.push_back(!std::ranges::binary_search(kept, identity(graph, op)));
  return repaired;
}

}  // namespace modelwhy::passes
