// A pool of size a at stride s, then one of size b at stride t, take the maximum of a + (b - 1) * s
// elements at stride s * t, provided that the first leaves no gaps.

#include <algorithm>

#include "base/divide.h"
#include "formats/coreml/window.h"
#include "passes/coreml/matchers.h"
#include "passes/coreml/repairs.h"

namespace modelwhy::coreml {
namespace {

constexpr int64_t kLongestStride = 4;  // Apple advises 2 or 4
constexpr size_t kMostStages = 8;

using Stages = std::vector<Window>;  // along one axis

int64_t outputs_of(const Window& window, int64_t length) {
  return divide_down(length + window.before + window.after - window.size, window.stride) + 1;
}

// Whether each result of the stages is taken over just the elements that `whole` takes.
bool is_equivalent(const Stages& stages, const Window& whole, int64_t length) {
  using Spans = std::vector<std::pair<int64_t, int64_t>>;
  const auto pooled = [](const Spans& spans, const Window& window) {
    Spans results;
    for (int64_t i = 0; i < outputs_of(window, std::ssize(spans)); ++i) {
      const int64_t start = i * window.stride - window.before;
      const int64_t first = std::max<int64_t>(start, 0);
      const int64_t last = std::min<int64_t>(start + window.size, std::ssize(spans)) - 1;
      if (first > last) return Spans();
      results.emplace_back(spans[first].first, spans[last].second);
    }
    return results;
  };
  Spans spans;
  for (int64_t i = 0; i < length; ++i) spans.emplace_back(i, i);
  const Spans wanted = pooled(spans, whole);
  for (const Window& stage : stages) spans = pooled(spans, stage);
  return spans == wanted;
}

// Takes the longest stride, then the largest size, then the most padding that each stage can.
// A stride of 0 stands for any, as when there is one result.
Stages stages_of(Window rest, int64_t most_size, int64_t most_stride) {
  Stages stages;
  while (rest.size > most_size || rest.stride > kLongestStride) {
    Window stage{.stride = std::min(kLongestStride, most_size)};
    while (rest.stride % stage.stride != 0) --stage.stride;
    if (stage.stride == 1 && rest.size <= most_size && rest.stride <= most_stride) break;
    stage.size = rest.size - divide_up(std::max<int64_t>(rest.size - most_size, 0), stage.stride) *
                                 stage.stride;
    const int64_t half = stage.size / 2;
    stage.before = rest.before % stage.stride;
    while (stage.before + stage.stride <= std::min(half, rest.before)) stage.before += stage.stride;
    stage.after = rest.after % stage.stride;
    while (stage.after + stage.stride <= std::min(half, rest.after)) stage.after += stage.stride;
    const bool leaves_gaps = stage.size < stage.stride && stage.size < rest.size;
    if (leaves_gaps || stages.size() + 1 == kMostStages) return {};
    rest = {(rest.size - stage.size) / stage.stride + 1, rest.stride / stage.stride,
            (rest.before - stage.before) / stage.stride, (rest.after - stage.after) / stage.stride};
    stages.push_back(stage);
  }
  rest.stride = std::max<int64_t>(rest.stride, 1);
  stages.push_back(rest);
  return stages;
}

// The fewest stages, and among those the smallest. A free axis must work at any length; the edges
// of these windows repeat themselves well before the longest that is tried.
Stages best_stages(const Window& whole, int64_t length, bool is_free, int64_t most_size,
                   int64_t most_stride) {
  // Each further stride of a long axis adds one more window like those in its middle.
  const int64_t ample = 3 * (whole.size + whole.stride);
  if (length > ample) length = ample + (length - ample) % whole.stride;
  Window wanted = whole;
  if (!is_free && outputs_of(whole, length) == 1) wanted.stride = 0;
  Stages best;
  for (int64_t size = 2; size <= most_size; ++size) {
    const Stages stages = stages_of(wanted, size, most_stride);
    bool fits = !stages.empty() && (best.empty() || stages.size() < best.size()) &&
                is_equivalent(stages, whole, length);
    for (int64_t other = 1; fits && is_free && other <= ample; ++other)
      fits = is_equivalent(stages, whole, other);
    if (fits) best = stages;
  }
  return best;
}

// The stages for each axis, or nothing.
std::vector<Stages> cascade_of(const Node& node, const AneLimits& limits) {
  constexpr int64_t kLongestAxis = 1 << 20;
  constexpr int64_t kLongestWindow = 1 << 10;
  constexpr int64_t kLongestFreeWindow = 1 << 7;  // the proof for every length takes its square
  if (node.type() != "max_pool") return {};
  const int64_t width = node.kernel().back();
  const bool is_refused = width > limits.max_pool_width && width != limits.max_pool_other_width;
  if (!is_refused && !has_risky_stride(node)) return {};
  std::vector<Stages> cascade;
  for (Window whole : windows_of(node)) {
    const int64_t axis = std::ssize(cascade) + 2;
    const int64_t length = node.shape()[axis];
    const bool is_free = std::ranges::count(node.tensor("x").sizing.free_axes, axis) > 0;
    const bool pads_by_length = node.flag("ceil_mode") || node.text("pad_type").starts_with("same");
    if (length > kLongestAxis || std::min(whole.before, whole.after) < 0 ||
        std::max({whole.size, whole.stride, whole.before, whole.after}) >
            (is_free ? kLongestFreeWindow : kLongestWindow) ||
        (is_free && pads_by_length && whole.stride > 1))
      return {};
    const int64_t reach = (node.output().shape[axis] - 1) * whole.stride + whole.size;
    if (node.flag("ceil_mode")) whole.after = std::max<int64_t>(reach - whole.before - length, 0);
    // A stride of 5 or 7 has no factors. It is only a risk, so it may stay to cure a refusal.
    cascade.push_back(best_stages(whole, length, is_free, limits.max_pool_width,
                                  is_refused ? limits.max_pool_width : kLongestStride));
    if (cascade.back().empty()) return {};
  }
  return cascade;
}

}  // namespace

bool has_risky_stride(const Node& max_pool) {
  return std::ranges::max(max_pool.strides()) > kLongestStride &&
         (size_of(max_pool.output(), -1) != 1 || size_of(max_pool.output(), -2) != 1);
}

bool has_cascade(const Node& node, const AneLimits& limits) {
  return !cascade_of(node, limits).empty();
}

void cascade_pool(Editor& editor, const Node& node, const AneLimits& limits) {
  const std::vector<Stages> cascade = cascade_of(node, limits);
  if (cascade.empty()) return;
  ValueId x = node.op().input("x");
  for (size_t i = 0; i < std::ranges::max(cascade, {}, &Stages::size).size(); ++i) {
    Ints sizes;
    Ints strides;
    Ints pads;
    for (const Stages& stages : cascade) {
      const Window window = i < stages.size() ? stages[i] : Window();
      sizes.push_back(window.size);
      strides.push_back(window.stride);
      pads.insert(pads.end(), {window.before, window.after});
    }
    x = editor.emit("max_pool", {{"x", {x}},
                                 {"kernel_sizes", {editor.numbers(DType::I32, sizes)}},
                                 {"strides", {editor.numbers(DType::I32, strides)}},
                                 {"pad_type", {editor.constant(text_constant("custom"))}},
                                 {"pad", {editor.numbers(DType::I32, pads)}},
                                 {"ceil_mode", {editor.number(DType::Bool, 0)}}});
  }
  editor.replace_with(x, cascade.size());
}

}  // namespace modelwhy::coreml
