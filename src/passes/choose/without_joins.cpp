// A dense block joins all earlier features anew for each layer. A convolution of each part, and a
// sum of their results, copies nothing, but makes shorter products.

#include "passes/pass.h"
#include "rewrite/choices.h"
#include "rewrite/joined_input.h"

namespace modelwhy::passes {
namespace {

void convolve_parts(Rewriter& r, const Op& op) {
  const auto conv = Filtering::of(r, op);
  const Op* join = conv ? join_before(r, *conv) : nullptr;
  if (conv && join != nullptr && choose(r, {join, &op}, describe_convolution(op), {{"by parts"}}))
    r.replace(sum_over_parts(r, *conv, *join, [&](const Filtering& term) { return term.emit(r); }));
}

}  // namespace

const Pass kWithoutJoins = {
    .info = {.name = "without-joins",
             .description = "convolutions of a join made sums over its parts",
             .phase = Phase::Choose,
             .exactness = Exactness::Rounding},
    .body = convolve_parts,
    .gains_little = true};

}  // namespace modelwhy::passes
