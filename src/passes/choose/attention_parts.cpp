// Attention writes and reads the scores of all heads three times over. One head at a time, or one
// block of queries, keeps them in the cache, and cutting the heads out takes the place of
// transposes.

#include <algorithm>

#include "analysis/axes.h"
#include "base/divide.h"
#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/choices.h"
#include "rewrite/facts/match.h"
#include "rewrite/parts.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kLeastScoreBytes = 256 << 10;
constexpr int64_t kBlockScoreBytes = 1 << 20;  // half of two cores' second-level caches
constexpr int64_t kMostAttentionParts = 64;
constexpr size_t kLongestSpine = 16;

using Ops = std::vector<const Op*>;

const Op* private_node(const Rewriter& r, ValueId value) {
  const Op* op = r.flow().defining_op(value);
  const bool is_node =
      op != nullptr && (op->is_xnnpack() || (op->kind == Kind::View && op->attrs.empty()));
  return is_node && r.flow().has_one_use(value) && is_plain_float(r[value]) && !r[value].dynamic
             ? op
             : nullptr;
}

// From the transpose that puts the heads together again, back to the product of queries and keys.
Ops spine_of(const Rewriter& r, const Op& last) {
  Ops spine = {&last};
  for (int matmuls = 0; matmuls < 2;) {
    const Op& op = *spine.back();
    const ValueId largest =
        std::ranges::max(op.inputs, {}, [&](ValueId input) { return r[input].elements(); });
    const Op* source = private_node(r, op.kind == Kind::Binary ? largest : op.operand());
    if (source == nullptr || spine.size() == kLongestSpine ||
        !(is_reshaping(*source) || source->kind == Kind::Unary || source->kind == Kind::Binary ||
          source->kind == Kind::Softmax || source->kind == Kind::MatMul))
      return {};
    spine.push_back(source);
    matmuls += source->kind == Kind::MatMul ? 1 : 0;
  }
  return std::ranges::count(spine, Kind::Softmax, &Op::kind) == 1 ? spine : Ops();
}

// The axis of the scores that an axis of the result comes from.
std::optional<size_t> axis_in_scores(const Rewriter& r, const Ops& spine, size_t axis) {
  for (size_t i = 0; i + 1 < spine.size(); ++i) {
    const analysis::AxisLink link = analysis::link_of(r.graph(), *spine[i], axis);
    const size_t slot =
        std::ranges::find(spine[i]->inputs, spine[i + 1]->result()) - spine[i]->inputs.begin();
    const std::optional<size_t> from =
        link.coupling <= analysis::Coupling::Window ? link.axes[slot] : std::nullopt;
    if (!from) return {};
    axis = *from;
  }
  return axis;
}

// With the ops that arrange queries, keys and values by head, and the layers that make them.
Ops region_of(const Rewriter& r, const Ops& spine) {
  std::set<const Op*> ops(spine.begin(), spine.end());
  for (const Op* matmul : spine) {
    if (matmul->kind != Kind::MatMul) continue;
    for (const ValueId side : matmul->inputs) {
      const Op* op = private_node(r, side);
      for (; op != nullptr && (is_reshaping(*op) || op->kind == Kind::Transpose);
           op = private_node(r, op->operand()))
        ops.insert(op);
      if (op != nullptr && op->kind == Kind::Linear && is_plain_float(r[op->operand()]))
        ops.insert(op);
    }
  }
  return {ops.begin(), ops.end()};
}

struct Split {
  size_t axis = 0;
  int64_t size = 1;  // of a part
};

struct AttentionForm {
  std::string name;
  std::vector<Split> splits;
  bool splits_layers = false;
};

std::vector<AttentionForm> forms_of(const Rewriter& r, const Ops& spine) {
  const Value& scores = r[spine.back()->result()];
  const Ints& shape = r[spine[0]->result()].shape;
  std::optional<Split> heads;
  std::optional<Split> rows;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto source = shape[axis] > 1 ? axis_in_scores(r, spine, axis) : std::nullopt;
    if (source && *source + 2 < scores.rank())
      heads = {axis, divide_up(shape[axis], kMostAttentionParts / 4)};
    if (source && *source + 2 == scores.rank()) rows = {axis, shape[axis]};
  }
  const int64_t parts = heads ? divide_up(shape[heads->axis], heads->size) : 1;
  const int64_t blocks =
      std::min(divide_up(scores.bytes() / parts, kBlockScoreBytes), kMostAttentionParts / parts);
  std::vector<AttentionForm> forms;
  if (heads) forms = {{"by head", {*heads}}, {"by head, with its layers", {*heads}, true}};
  if (!rows || blocks < 2) return forms;
  rows->size = divide_up(rows->size, blocks);
  forms.push_back({"in blocks", heads ? std::vector{*heads, *rows} : std::vector{*rows}});
  return forms;
}

ValueId in_parts(Rewriter& r, const Ops& region, Box box, std::span<const Split> splits) {
  if (splits.empty()) {
    const Demand demand = Demand::of_region(r.graph(), r.flow(), r.varying_axes(), region, box);
    return PartBuilder(demand).part(r, region.back()->result(), box);
  }
  const auto [axis, size] = splits[0];
  const int64_t length = box[axis].size;
  std::vector<ValueId> parts;
  for (int64_t start = 0; start < length; start += size) {
    box[axis] = {start, std::min(size, length - start)};
    parts.push_back(in_parts(r, region, box, splits.subspan(1)));
  }
  return concat(r, parts, axis);
}

void split_attention(Rewriter& r, const Op& op) {
  const Ops spine =
      op.is(Xnn::StaticTranspose) && !r[op.result()].dynamic ? spine_of(r, op) : Ops();
  if (spine.empty() || r[spine.back()->result()].bytes() < kLeastScoreBytes) return;
  const std::vector<AttentionForm> forms = forms_of(r, spine);
  std::vector<Form> names;
  for (const AttentionForm& form : forms) names.push_back({form.name});
  Ops region = region_of(r, spine);
  const auto chosen = choose(r, region, "attention", names);
  if (!chosen) return;
  if (!forms[*chosen].splits_layers)
    std::erase_if(region, [](const Op* one) { return one->kind == Kind::Linear; });
  r.replace(in_parts(r, region, whole_of(r[op.result()]), forms[*chosen].splits));
}

}  // namespace

const Pass kAttentionParts = {.info = {.name = "attention-parts",
                                       .description = "attentions computed by head or in blocks",
                                       .phase = Phase::Choose,
                                       .exactness = Exactness::Rounding},
                              .body = split_attention};

}  // namespace modelwhy::passes
