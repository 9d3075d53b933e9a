#include <algorithm>

#include "base/progress.h"
#include "device/inputs.h"
#include "device/taps.h"
#include "ir/elements.h"
#include "ir/ops/views.h"
#include "llm/cached_attention.h"

namespace modelwhy::llm {
namespace {

constexpr int64_t kMostTrials = 4096;
constexpr double kLeastHiding =
    -1e9;  // a softmax then gives exactly 0 to any score that fp32 can add

enum class Role : uint8_t { Positions, Mask, Guard };

// Only the ops that the taps need, with the tokens and the position as inputs. Nothing if they need
// more.
std::optional<Graph> maker_of(Graph graph, const analysis::Decoder& decoder,
                              const std::vector<ValueId>& taps) {
  std::vector<bool> is_needed(graph.values.size());
  for (const ValueId tap : taps) is_needed[tap] = true;
  std::vector<Op> ops;
  for (size_t id = graph.ops.size(); id-- > 0;) {
    Op& op = graph.ops[id];
    if (std::ranges::none_of(op.outputs, [&](ValueId output) { return is_needed[output]; }))
      continue;
    for (const ValueId input : op.inputs) is_needed[input] = true;
    ops.insert(ops.begin(), std::move(op));
  }
  graph.ops = std::move(ops);
  graph.inputs = {graph.inputs[decoder.tokens], graph.inputs[decoder.position]};
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    Value& value = graph[id];
    if (value.storage == Storage::Computed || value.is_constant() ||
        std::ranges::count(graph.inputs, id) > 0)
      continue;
    if (is_needed[id]) return {};
    value.storage = Storage::Computed;
  }
  graph.outputs.clear();
  graph.arena_bytes.clear();
  return with_taps(std::move(graph), taps);
}

bool is_as_expected(Role role, const Value& result, const std::vector<double>& positions) {
  const std::vector<double> elements = elements_of(result);
  if (role == Role::Positions) return elements == positions;
  if (role == Role::Guard) return std::ranges::count(elements, 1) == std::ssize(elements);
  const size_t slots = result.shape.back();
  if (elements.size() != positions.size() * slots) return false;
  for (size_t row = 0; row < positions.size(); ++row) {
    const auto first = elements.begin() + static_cast<ptrdiff_t>(row * slots);
    const auto shown =
        std::min(static_cast<ptrdiff_t>(positions[row]) + 1, static_cast<ptrdiff_t>(slots));
    if (std::count(first, first + shown, 0) != shown ||
        !std::all_of(first + shown, first + static_cast<ptrdiff_t>(slots),
                     [](double x) { return x <= kLeastHiding; }))
      return false;
  }
  return true;
}

}  // namespace

bool are_causal(const Graph& graph, const analysis::Decoder& decoder,
                const std::vector<CachedAttention>& attentions, const RunOptions& run) {
  const Progress progress("Checking that the masks are causal");
  std::map<ValueId, Role> roles;
  for (const CachedAttention& attention : attentions) {
    if (attention.slots != decoder.context) return false;  // a ring, for a sliding window
    roles[attention.keys.positions] = roles[attention.values.positions] = Role::Positions;
    roles[attention.mask] = Role::Mask;
    for (const OpId guard : attention.guards) roles[BinaryOp{graph.ops[guard]}.rhs()] = Role::Guard;
  }
  std::vector<ValueId> taps;
  for (const auto& [value, role] : roles) taps.push_back(value);
  const std::optional<Graph> maker = maker_of(graph, decoder, taps);
  if (!maker) return false;
  TempDir scratch;
  Runner runner({.threads = 1, .timeout_s = run.timeout_s, .needs_sandbox = run.needs_sandbox});
  const Runner::Session session = runner.load(write_alone({}, *maker, scratch.new_path(".pte")));
  Values inputs = made_up_inputs(*maker);
  // A method that takes a position for each token may be given them in any order.
  const bool takes_each = inputs[1].elements() > 1;
  const auto holds_for = [&](int64_t first, int64_t count, bool is_reversed) {
    std::vector<double> positions(count);
    for (int64_t i = 0; i < count; ++i)
      positions[i] = static_cast<double>(is_reversed ? first + count - 1 - i : first + i);
    inputs[0].shape.back() = count;
    if (takes_each) inputs[1].shape.back() = count;
    inputs[1].data = encode_elements(inputs[1].dtype, positions);
    const Values results = runner.run(session, inputs);
    return results.size() == taps.size() &&
           std::ranges::equal(roles, results, [&](const auto& tap, const Value& result) {
             return is_as_expected(tap.second, result, positions);
           });
  };
  const int64_t count = decoder.most_tokens;
  const int64_t last = decoder.context - count;
  const int64_t step =
      count * std::max<int64_t>(decoder.context / kMostTrials, 1) | (count == 1 ? 1 : 0);
  for (int64_t first = 0; first < last; first += step) {
    if (!holds_for(first, count, false)) return false;
  }
  const int64_t few = (*maker)[maker->inputs[0]].dynamic ? std::min<int64_t>(count, 3) : count;
  return holds_for(last, count, takes_each) && holds_for(std::min<int64_t>(last, 1), few, false);
}

}  // namespace modelwhy::llm
