// A pixel or channel shuffle reorders the channels that a layer has just made. The layer can make
// them in that order. The transpose then moves long runs in place of single elements, or nothing.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/layer.h"
#include "rewrite/layout.h"

namespace modelwhy::passes {
namespace {

// The parts that the channel axis is split into, in their new order.
Layout::Runs channel_runs(const Layout& layout, int64_t channels) {
  Layout::Runs runs = layout.runs();
  std::erase_if(runs, [&](const Layout::Run& run) { return run.stride >= channels; });
  for (Layout::Run& run : runs) run.size = std::min(run.size, channels / run.stride);
  return runs;
}

void fold_shuffle(Rewriter& r, const Op& op) {
  if (!op.is(Xnn::StaticTranspose) || r[op.result()].dynamic) return;
  const Chain moves = Chain::behind(r.graph(), r.flow(), op.result());
  auto layer = Layer::of(r, r.flow().defining_op(moves.base));
  const auto layout = layer ? moves.layout(r.graph()) : std::nullopt;
  if (!layer || !layout || r[layer->weight].quantization || !layer->owns_weight(r) ||
      !moves.is_private_within(r.flow()) ||
      !(layer->op->kind == Kind::Linear ||
        (layer->op->is(Xnn::Conv2d) && ConvolutionOp{*layer->op}.groups() == 1)))
    return;
  const Ints shape = r[moves.base].shape;
  const Layout::Runs runs = channel_runs(*layout, shape.back());
  Ints sizes = {r[moves.base].elements() / shape.back()};
  Ints channels = {0};
  for (const Layout::Run& run : runs) {
    sizes.push_back(run.size);
    Ints finer;
    for (const int64_t start : channels) {
      for (int64_t i = 0; i < run.size; ++i) finer.push_back(start + i * run.stride);
    }
    channels = std::move(finer);
  }
  const bool ends_with_channels = !runs.empty() && layout->runs().back().stride < shape.back();
  if (!ends_with_channels || std::ssize(channels) != shape.back() ||
      std::ranges::is_sorted(channels))
    return;

  layer->weight =
      gather(r, layer->op->kind == Kind::Linear ? layer->matrix(r) : layer->weight, 0, channels);
  if (layer->bias != kNoValue) layer->bias = gather(r, layer->bias, 0, channels);
  // Back to the old order, which the next sweep merges with the shuffle.
  Ints back = identity_order(sizes.size());
  std::ranges::sort(back.begin() + 1, back.end(), std::greater(),
                    [&](int64_t axis) { return runs[axis - 1].stride; });
  const ValueId unshuffled = transpose(r, reshape(r, layer->emit(r), sizes), back);
  r.replace(moves.replay(r, reshape(r, unshuffled, shape)));
}

size_t fold_shuffles(Graph& graph, const Options& options, Ledger& ledger) {
  const size_t count = Rewriter(graph, options, ledger).sweep(fold_shuffle);
  if (count > 0) Rewriter(graph, options, ledger).sweep(std::get<Pass::OnOp>(kTransposes.body));
  return count;
}

}  // namespace

const Pass kShuffles = {.info = {.name = "shuffles",
                                 .description = "shuffles of channels folded into the layer before",
                                 .phase = Phase::Target,
                                 .exactness = Exactness::Exact},
                        .body = fold_shuffles};

}  // namespace modelwhy::passes
