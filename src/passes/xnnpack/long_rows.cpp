// An op with one stored number for each channel, such as PReLU or a scale, makes a call for each
// pixel. With few channels that call is most of its time. With the numbers repeated, a row can be
// many pixels long.

#include <algorithm>

#include "passes/pass.h"
#include "rewrite/build.h"
#include "rewrite/facts/match.h"

namespace modelwhy::passes {
namespace {

// On a Zen 5, long rows made it 20 times as fast for 3 channels, 3 times for 24, and 1.15 for 64.
constexpr int64_t kLongRow = 256;
constexpr int64_t kMostChannelsJoined = 48;
constexpr int64_t kLeastRowsJoined = 1024;
// XNNPACK reshapes a tensor in place only if that has one reader, and so has the result. A copy is
// repaid up to this many channels.
constexpr int64_t kMostChannelsCopied = 8;

void lengthen_rows(Rewriter& r, const Op& op) {
  const auto binary = op.is_xnnpack() ? as<BinaryOp>(op) : std::nullopt;
  // Layers are equalized through scales, which must keep their channels for that.
  if (!binary || !is_plain_f32(r[op.result()]) || r.options().narrows_later) return;
  const Value result = r[op.result()];
  const int64_t channels = width_of(result);
  if (result.rank() < 2 || channels < 2 || channels > kMostChannelsJoined ||
      result.elements() < kLeastRowsJoined * channels ||
      r.varying(op.result()) >> (result.rank() - 2) != 0)
    return;
  for (const auto& [x, numbers] : binary->both_ways()) {
    if (!r[numbers].is_constant() || !is_plain_f32(r[numbers]) || !is_plain_f32(r[x]) ||
        r[numbers].elements() != channels || width_of(r[numbers]) != channels ||
        r[x].shape != result.shape || r[x].is_constant())
      continue;
    const Op* source = r.flow().defining_op(x);
    const bool is_in_place = source != nullptr && source->is_xnnpack() && r.flow().has_one_use(x) &&
                             r.flow().has_one_use(op.result()) &&
                             !r.flow().is_returned(op.result());
    Ints rows = result.shape;
    int64_t& pixels = rows[rows.size() - 2];
    int64_t joined = kLongRow / channels;
    while (pixels % joined != 0) --joined;
    if (joined < 4 || (!is_in_place && channels > kMostChannelsCopied)) return;
    pixels /= joined;
    rows.back() *= joined;
    Ints positions;
    for (int64_t i = 0; i < rows.back(); ++i) positions.push_back(i % channels);
    std::vector inputs = {reshape(r, x, rows),
                          gather(r, reshape(r, numbers, {channels}), 0, positions)};
    if (x != binary->lhs()) std::ranges::reverse(inputs);
    return r.replace(reshape(r, rebuilt(r, op, inputs), result.shape));
  }
}

}  // namespace

const Pass kLongRows = {.info = {.name = "long-rows",
                                 .description = "ops on few channels given many pixels at a time",
                                 .phase = Phase::Target,
                                 .exactness = Exactness::Exact},
                        .body = lengthen_rows};

}  // namespace modelwhy::passes
