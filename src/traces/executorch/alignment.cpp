// The longest common subsequence of nodes and operators, with scores. Its full table would take
// their product in time and memory, so only a band around the expected pairing is filled. Up to
// some 3,000 nodes and operators in all, the band is the whole table.

#include "traces/executorch/alignment.h"

#include <algorithm>
#include <string_view>

#include "analysis/work.h"
#include "ir/ops/nodes.h"

namespace modelwhy::executorch {
namespace {

// XNNPACK may rewrite a node into another of its family.
enum Family : uint8_t { Product = 1, Movement = 2, Elementwise = 4 };

struct Item {
  std::string_view name;
  unsigned families = 0;
  bool is_matmul_or_conv = false;
};

// The word that the names of a Vulkan op and of its shaders share: "max_pool2d_with_indices" runs
// "max_pool2d_float", and "add" runs "binary_add_texture3d_float".
Item item_of(std::string_view name) {
  for (const std::string_view word : {"conv", "linear", "matmul", "mm"}) {
    if (name.find(word) != std::string_view::npos)
      return {word, word == "conv" ? 0U : unsigned{Product}, true};
  }
  for (const std::string_view word : {"softmax", "norm", "pool", "cat"}) {
    if (name.find(word) != std::string_view::npos) return {word};
  }
  if (name.starts_with("binary_")) name.remove_prefix(name.find('_') + 1);
  const std::string_view word = name.substr(0, name.find('_', 1));
  return {word == "relu" || word == "hardtanh" ? "clamp" : word};
}

Item item_of(const Op* node) {
  if (!node->is_xnnpack()) return item_of(node->type);
  const bool is_elementwise = node->kind == Kind::Unary || node->kind == Kind::Binary;
  const unsigned family = is_matmul_or_conv(node->kind) ? Product
                          : node->moves_bytes()         ? Movement
                          : is_elementwise              ? Elementwise
                                                        : 0;
  return {find_node_type(node->type)->trace_name, family, family == Product};
}

Item item_of(const Step::Inner& event) {
  const std::string_view name = event.name;
  const auto mentions = [&](std::string_view word) {
    return name.find(word) != std::string_view::npos;
  };
  Item item{name.substr(0, name.find(" ("))};
  if (mentions("Fully Connected") || mentions("Matrix Multiply")) item.families |= Product;
  if (mentions("Copy") || mentions("Reshape")) item.families |= Movement;
  if (mentions("Elementwise")) item.families |= Elementwise;
  item.is_matmul_or_conv = (item.families & Product) != 0 || mentions("onvolution");
  return item;
}

template <typename Source>
std::vector<Item> items_to_align(const std::vector<Source>& sources) {
  std::vector<Item> items;
  items.reserve(sources.size());
  for (const Source& source : sources) items.push_back(item_of(source));
  return items;
}

// 0: not at all, 1: as XNNPACK may rewrite it, 2: exactly.
int32_t fit(const Item& node, const Item& event) {
  return node.name == event.name ? 2 : (node.families & event.families) != 0 ? 1 : 0;
}

// How far along each item is, from 0 to 1. XNNPACK keeps nearly every product, so they set the
// pace.
std::vector<double> progress_of(const std::vector<Item>& items) {
  std::vector<double> progress;
  double total = 0;
  for (const Item& item : items) {
    progress.push_back(total);
    total += item.is_matmul_or_conv ? static_cast<double>(items.size()) : 1;
  }
  for (double& part : progress) part /= total;
  return progress;
}

// The operators from `first` to before `last`, whose moves begin at `offset`.
struct Band {
  size_t first = 0;
  size_t last = 0;
  size_t offset = 0;

  bool holds(size_t event) const { return event >= first && event < last; }
};

// One for each node, and an empty one at the end.
std::vector<Band> bands_of(const std::vector<Item>& nodes, const std::vector<Item>& events) {
  constexpr size_t kCells = 10'000'000;
  constexpr size_t kLeastReach = 32;
  const size_t reach = std::max(kCells / (nodes.size() + events.size() + 1), kLeastReach);
  const std::vector<double> of_nodes = progress_of(nodes);
  const std::vector<double> of_events = progress_of(events);
  const auto expected = [&](size_t node) -> size_t {
    if (node >= nodes.size()) return events.size();
    return std::ranges::lower_bound(of_events, of_nodes[node]) - of_events.begin();
  };
  std::vector<Band> bands(nodes.size() + 1);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const size_t first = expected(i - std::min(i, reach));
    Band& band = bands[i];
    band.first = first - std::min(first, reach);
    band.last = std::min(expected(i + reach) + reach, events.size());
    bands[i + 1].offset = band.offset + band.last - band.first;
  }
  return bands;
}

enum class Move : uint8_t { Pair, SkipNode, SkipEvent };

std::vector<Move> best_moves(const std::vector<Item>& nodes, const std::vector<Item>& events,
                             const std::vector<Band>& bands) {
  std::vector<Move> moves(bands.back().offset);
  // The score of the nodes from this one on, or from the next, against the events from each on.
  std::vector<int32_t> row(events.size());
  std::vector<int32_t> next_row(events.size());
  for (size_t i = nodes.size(); i-- > 0; row.swap(next_row)) {
    const Band& band = bands[i];
    const auto below = [&](size_t j) { return bands[i + 1].holds(j) ? next_row[j] : 0; };
    for (size_t j = band.last; j-- > band.first;) {
      const int32_t score = fit(nodes[i], events[j]);
      const int32_t paired = score > 0 ? score + below(j + 1) : -1;
      row[j] = std::max({paired, below(j), band.holds(j + 1) ? row[j + 1] : 0});
      moves[band.offset + j - band.first] = row[j] == paired     ? Move::Pair
                                            : row[j] == below(j) ? Move::SkipNode
                                                                 : Move::SkipEvent;
    }
  }
  return moves;
}

std::vector<int> align_items(const std::vector<Item>& node_items,
                             const std::vector<Item>& event_items) {
  const std::vector<Band> bands = bands_of(node_items, event_items);
  const std::vector<Move> moves = best_moves(node_items, event_items, bands);
  std::vector<int> owners(event_items.size(), -1);
  for (size_t i = 0, j = 0; bands[i].holds(j);) {
    const Move move = moves[bands[i].offset + j - bands[i].first];
    if (move == Move::Pair) owners[j] = static_cast<int>(i);
    if (move != Move::SkipEvent) ++i;
    if (move != Move::SkipNode) ++j;
  }
  // An added operator prepares the input of the next one.
  for (size_t j = owners.size(); j-- > 1;) {
    if (owners[j - 1] < 0) owners[j - 1] = owners[j];
  }
  return owners;
}

}  // namespace

std::vector<int> align_operators(const std::vector<const Op*>& nodes,
                                 const std::vector<Step::Inner>& operators) {
  return align_items(items_to_align(nodes), items_to_align(operators));
}

std::vector<int> align_shaders(const std::vector<const Op*>& nodes,
                               const std::vector<std::string_view>& shaders) {
  return align_items(items_to_align(nodes), items_to_align(shaders));
}

}  // namespace modelwhy::executorch
