#include <algorithm>

#include "base/divide.h"
#include "passes/coreml/build.h"
#include "rules/coreml/rule.h"

namespace modelwhy::coreml {
namespace {

bool runs_on_ane(const Context& context, const std::vector<OpId>& ops) {
  return std::ranges::any_of(ops,
                             [&](OpId id) { return context.plan.ops[id].device == Device::Ane; });
}

std::string split_linear_code(int64_t rows) {
  return fmt::format(
      "y = torch.cat([F.linear(x, part) for part in weight.split({})], dim=-1)  # add the bias "
      "after",
      rows);
}

void find_stock_layout(const Context& context, Signs& signs) {
  constexpr size_t kTwoBlocks = 8;  // of four projections each
  const std::vector<OpId> ops = context.select([](const Node& node, const Placement& placed) {
    return node.family() == Family::Linear && !placed.refusal && node.shape().size() == 3;
  });
  const std::vector<OpId> transposes =
      context.select([](const Node& node, const Placement&) { return node.type() == "transpose"; });
  const double share = context.flops_share_of(ops);
  if (share < kMediumShare || transposes.empty() || attentions_in(context).empty()) return;
  signs.push_back(
      {.severity = ops.size() >= kTwoBlocks && share >= kHighShare && runs_on_ane(context, ops)
                       ? Severity::Medium
                       : Severity::Low,
       .certainty = Certainty::Likely,
       .headline = "The transformer is in its stock layout, which is slow on the Neural Engine",
       .message =
           fmt::format("{} of the arithmetic is in {} on batch x tokens x channels, with {} around "
                       "the heads. The Neural "
                       "Engine accepts this, but is built for batch x channels x 1 x tokens.",
                       format_share(share), count_of(ops.size(), "linear op"),
                       count_of(transposes.size(), "transpose")),
       .evidence = "Apple claims up to 10 times the speed from that layout, in 'Deploying "
                   "Transformers on the Apple Neural Engine'.",
       .advice = "Keep activations in that layout, and make each linear layer a 1x1 convolution.",
       .code = "conv = nn.Conv2d(linear.in_features, linear.out_features, 1)\n"
               "conv.weight.data, conv.bias = linear.weight.data[:, :, None, None], linear.bias",
       .ops = ops,
       .fix_flags = context.program.graph.values.empty() || !build::is_fixed(context.node(ops[0]))
                        ? ""
                        : usable_fix_flags(context.program, "--allow channels-first")});
}

void find_tiled_keys(const Context& context, Signs& signs) {
  const auto attends = [&](const Node& user) {
    const auto multiplies = [](const Node& op) {
      return op.family() == Family::MatMul || op.family() == Family::Attention;
    };
    return multiplies(user) ||
           (user.type() == "transpose" &&
            std::ranges::any_of(context.users_of(user.op().outputs.at(0)), multiplies));
  };
  const std::vector<OpId> ops = context.select([&](const Node& node, const Placement&) {
    return node.op().kind == Kind::Expand && node.is_computed("x") && node.output().rank() == 5 &&
           elements_in(node.output()) > elements_in(node.tensor("x")) &&
           std::ranges::any_of(context.users_of(node.op().outputs[0]), attends);
  });
  if (ops.empty()) return;
  signs.push_back(
      {.severity = runs_on_ane(context, ops) ? Severity::Medium : Severity::Low,
       .certainty = Certainty::Likely,
       .headline = "Grouped-query attention copies its keys and values for each head",
       .message =
           fmt::format("Keys and values are copied for each query head, through five axes ({}).",
                       context.census(ops)),
       .evidence = "Dropping the copies gained 10-15% in one language model.",
       .advice = "Fold each group of query heads into the token axis instead.",
       .code =
           "q = q.reshape(batch, kv_heads, group * tokens, head_size)  # repeat the mask to match",
       .ops = ops,
       .fixable = any_repaired(context, ops, build::is_fixed)});
}

void find_wide_linears(const Context& context, Signs& signs) {
  constexpr double kInputs = 2048;
  constexpr double kOutputs = 8192;
  const std::vector<OpId> ops = context.select([](const Node& node, const Placement& placed) {
    return node.family() == Family::Linear && !placed.refusal &&
           size_of(node.tensor("weight"), 0) >= kOutputs &&
           size_of(node.tensor("weight"), 1) >= kInputs;
  });
  if (ops.empty()) return;
  signs.push_back(
      {.message = fmt::format("The model has {} of 2048 to 8192 or larger.",
                              count_of(ops.size(), "linear op")),
       .evidence = "Splitting such layers at 1,024 gave 1.34 times the speed on an M1 Pro, and a "
                   "longer load.",
       .advice = "Split wide layers.",
       .code = split_linear_code(1024),
       .ops = ops});
}

// Each of 16 cores streams a sixteenth of the weight.
bool streams_slowly(int64_t bytes) {
  constexpr int64_t kCores = 16;
  constexpr int64_t kPeriod = int64_t{1} << 20;
  constexpr int64_t kReach = int64_t{16} << 10;
  const int64_t part = bytes / kCores + kReach;
  return part >= kPeriod && part % kPeriod <= 2 * kReach;
}

const Value& projection_weight(const Node& node) {
  return node.tensor(node.has("weight") ? "weight" : "y");
}

// The most rows of a part, if no part is to stream slowly.
int64_t rows_that_stream(const Node& node) {
  const Value& weight = projection_weight(node);
  const bool has_rows_first = node.has("weight") || node.flag("transpose_y");
  const auto rows = static_cast<int64_t>(size_of(weight, has_rows_first ? 0 : -1));
  const int64_t row_bytes = weight.bytes() / rows;
  for (int64_t parts = 2; parts < std::min<int64_t>(rows, 64); ++parts) {
    const int64_t size = divide_up(rows, parts);
    if (!streams_slowly(size * row_bytes) && !streams_slowly(rows % size * row_bytes)) return size;
  }
  throw NotKnown();
}

void find_slow_strides(const Context& context, Signs& signs) {
  const std::vector<OpId> ops = context.select([](const Node& node, const Placement& placed) {
    if (!is_contraction(node.family()) || placed.refusal || !placed.work) return false;
    const Value& weight = projection_weight(node);
    const bool is_one_token = placed.work->flops == 2 * elements_in(weight);
    return weight.is_constant() && is_one_token && streams_slowly(weight.bytes());
  });
  if (ops.empty()) return;
  const auto code = [&] { return split_linear_code(rows_that_stream(context.node(ops[0]))); };
  signs.push_back(
      {.message = fmt::format(
           "In {} of one token, a sixteenth of the weight is within 16 KiB of a multiple of 1 MiB.",
           count_of(ops.size(), "projection")),
       .evidence = "On an M4 such weights streamed at 17-19 GB/s, not 45-60; no fix was measured.",
       .advice = "Try those projections in parts of another size.",
       .code = if_known(code).value_or(""),
       .ops = ops});
}

void find_channels_last(const Context& context, Signs& signs) {
  constexpr double kFewChannels = 16;  // a last axis is padded to 32 elements
  const auto is_channels_last = [](const Value& value) {
    return value.rank() == 4 && size_of(value, -1) <= kFewChannels;
  };
  const std::vector<OpId> ops = context.select([&](const Node& node, const Placement&) {
    if (node.type() != "transpose") return false;
    const Ints order = node.ints("perm");
    return (order == Ints{0, 3, 1, 2} && is_channels_last(node.tensor("x"))) ||
           (order == Ints{0, 2, 3, 1} && is_channels_last(node.output()));
  });
  const double share = context.share_of(ops);
  if (share < kHighShare) return;
  const Loss loss{share * context.plan.ops_ms(), share};
  signs.push_back(
      {.severity = std::max(severity_of(loss), Severity::Medium),
       .certainty = Certainty::Likely,
       .headline = fmt::format(
           "An estimated {} of each call goes to moving channels from last to first and back",
           format_share(share)),
       .message = fmt::format("Images are moved from or to a channels-last layout by {}. The "
                              "Neural Engine pads a short last axis to 64 bytes.",
                              count_of(ops.size(), "transpose")),
       .evidence = "A converter that added no transposes doubled the speed of one such model.",
       .advice = "Remove the permutes: take and return batch x channels x height x width.",
       .code = context.program.is_in_pte
                   ? ""
                   : "inputs = [ct.TensorType(shape=(1, channels, height, width))]",
       .ops = ops,
       .loss = loss});
}

Signs find_transformer_layout(const Context& context) {
  if (!context.may_use_ane()) return {};
  Signs signs;
  for (const auto look : {find_stock_layout, find_tiled_keys, find_channels_last, find_wide_linears,
                          find_slow_strides})
    look(context, signs);
  return signs;
}

}  // namespace

const Rule kTransformerLayout = {
    {"transformer-layout", "Core ML",
     "The Neural Engine accepts this layout, but an equivalent one is faster.",
     "Five forms count: linear layers on batch x tokens x channels with transposes around the "
     "heads "
     "([Apple](https://machinelearning.apple.com/research/neural-engine-transformers)); keys tiled "
     "to five axes for grouped-query "
     "attention, and linear layers of 2048 to 8192 or more "
     "([measurement](https://github.com/pytorch/executorch/pull/16144)); "
     "transposes of channels-last images that take a quarter of the time "
     "([report](https://github.com/apple/coremltools/issues/985)); "
     "and one-token projections whose size streams slowly on an M4 "
     "([measurement](https://github.com/kasper0406/stablehlo-coreml/pull/110)).",
     "Use 1x1 convolutions on batch x channels x 1 x tokens, do not tile keys, and split very wide "
     "layers.",
     "Folds grouped queries into the token axis.",
     "`--allow channels-first` gives the whole transformer that form. Its gain varies by chip, so "
     "time both files."},
    find_transformer_layout};

}  // namespace modelwhy::coreml
