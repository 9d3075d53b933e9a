#include "report/flame/flame.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "profile/activity.h"
#include "report/describe/timings.h"

namespace modelwhy {
namespace {

using Node = Flame::Node;

// In the order of Activity. The hues are Okabe and Ito's, which stay apart under the common kinds
// of colour blindness; what is no kernel's work is grey or sand, and differs in lightness.
constexpr std::string_view kActivityColours[] = {"#0072b2", "#56b4e9", "#009e73", "#e69f00",
                                                 "#f0e442", "#d55e00", "#cc79a7", "#e9dfc8",
                                                 "#999999", "#444444", "#d0d4d9"};

class FlameBuilder {
 public:
  explicit FlameBuilder(Flame flame) : flame_(std::move(flame)) {
    flame_.nodes = {{.name = "all", .label = "all", .category = flame_.categories.size() - 1}};
  }

  size_t append(size_t parent, Node node) {
    node.parent = parent;
    node.depth = flame_.nodes[parent].depth + 1;
    flame_.nodes[parent].children.push_back(flame_.nodes.size());
    flame_.nodes.push_back(std::move(node));
    return flame_.nodes.size() - 1;
  }

  // The child of this name, which `make` gives if it is not there yet.
  template <typename Make>
  size_t child(size_t parent, const std::string& name, Make make) {
    const auto [entry, is_new] = children_.try_emplace({parent, name});
    if (is_new) entry->second = append(parent, make());
    return entry->second;
  }

  void count_in(size_t category, double amount) { flame_.categories[category].amount += amount; }

  Node& operator[](size_t node) { return flame_.nodes[node]; }

  Flame finish(bool keeps_order) {
    std::vector<Node>& nodes = flame_.nodes;
    for (size_t i = nodes.size(); i-- > 0;) {
      nodes[i].total += nodes[i].own;
      if (i > 0) nodes[nodes[i].parent].total += nodes[i].total;
      if (keeps_order) continue;
      std::ranges::stable_sort(nodes[i].children, std::greater(),
                               [&](size_t child) { return nodes[child].total; });
    }
    return std::move(flame_);
  }

 private:
  Flame flame_;
  std::map<std::pair<size_t, std::string>, size_t> children_;
};

std::string device_of(const OpRow& row) {
  return row.device.empty() ? std::string(kUnknownDevice) : row.device;
}

// Ops that follow each other share a span if this is equal and not empty.
std::string span_of(const OpRow& row, const OpTable& table) {
  if (table.planning) return device_of(row);
  if (row.node < 0) return "";
  return fmt::format("{} call, instruction {}", row.device, row.instruction);
}

void add_method(FlameBuilder& builder, const FlameMethod& method,
                const std::vector<Flame::Category>& devices, bool has_times, OpLayout layout) {
  const OpTable& table = *method.ops;
  const auto calls = static_cast<double>(method.calls);
  const size_t no_device = devices.size() - 1;
  const std::string title = method.name.empty() ? "model" : method.name;
  const size_t place = builder[0].children.size();  // two files may name a method differently
  const size_t root =
      builder.append(0, {title, title, fmt::format("method {}", place),
                         method.calls == 1 ? "" : count_of(method.calls, "call"), no_device});
  std::string span;
  size_t span_node = root;
  for (const OpRow& row : table.rows) {
    const auto device = static_cast<size_t>(
        std::ranges::find(devices, device_of(row), &Flame::Category::name) - devices.begin());
    size_t parent = root;
    const auto descend = [&](const std::string& name) {
      const std::string key = builder[parent].key + ";" + name;
      parent = builder.child(parent, name, [&] { return Node{name, name, key, "", device}; });
      if (builder[parent].category != device) builder[parent].category = no_device;
    };
    if (layout == OpLayout::InOrder) {
      if (const std::string next = span_of(row, table); next != span) {
        span = next;
        span_node = span.empty() ? root : builder.append(root, {span, span, span, "", device});
      }
      parent = span_node;
    } else {
      if (layout == OpLayout::ByDevice) descend(device_of(row));
      if (layout == OpLayout::ByModule) std::ranges::for_each(split(row.module, '.'), descend);
      descend(row.type);
    }
    const std::string name = fmt::format("#{} {}", row.index, row.type);
    std::vector<std::string> details = {row.name, shapes_of(row), row.reason};
    std::erase(details, "");
    const double cost = calls * (has_times ? row.time_ms.value_or(0) : row.share.value_or(0) * 1e6);
    builder.count_in(device, cost);
    const size_t leaf = builder.append(
        parent, {name, layout == OpLayout::InOrder ? row.type : name,
                 builder[parent].key + ";" + shapes_of(row), join(details, "; "), device, cost});
    builder[leaf].row = &row - table.rows.data();
  }
  if (!has_times) return;
  for (const OpGroup& rest : rest_groups(table)) {
    builder.append(root, {rest.name, rest.name, rest.name, "", no_device, calls * rest.time_ms});
    builder.count_in(no_device, calls * rest.time_ms);
  }
}

}  // namespace

std::string Flame::category_of(const Node& node) const {
  const bool is_mixed = node.category + 1 == categories.size() && !node.children.empty();
  return is_mixed ? "" : categories[node.category].name;
}

std::vector<double> Flame::starts() const {
  std::vector<double> starts(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    double next = starts[i];
    for (const size_t child : nodes[i].children) {
      starts[child] = next;
      next += nodes[child].total;
    }
  }
  return starts;
}

Flame flame_of(const Stacks& stacks) {
  Flame flame{.title = stacks.path, .unit = stacks.unit, .ms_per_unit = stacks.ms_per_unit};
  for (size_t i = 0; i < std::size(kActivityColours); ++i) {
    flame.categories.push_back(
        {std::string(name_of(static_cast<Activity>(i))), std::string(kActivityColours[i])});
  }
  FlameBuilder builder(std::move(flame));
  const Classifier classifier(stacks.frames);
  std::map<size_t, double> in_own_class;
  for (const Stack& stack : stacks.stacks) {
    const std::span frames(stack.frames);
    const double weight = stack.weight;
    const auto category = static_cast<size_t>(classifier.activity_of(frames));
    size_t node = 0;
    for (size_t depth = 0; depth < frames.size(); ++depth) {
      const Frame& frame = stacks.frames[frames[depth]];
      const std::string name = spelling_of(frame);
      node = builder.child(node, name, [&] {
        const Activity activity = classifier.activity_of(frames.first(depth + 1));
        const std::string label = frame.short_name();
        return Node{name, label, label, frame.symbol.empty() ? "" : frame.library,
                    static_cast<size_t>(activity)};
      });
      in_own_class[node] += builder[node].category == category ? weight : 0;
    }
    builder[node].own += weight;
    builder.count_in(category, weight);
  }
  flame = builder.finish(false);
  // A pool or a nameless frame that mostly passes work on is not coloured as idle or as unknown.
  for (const auto& [index, weight] : in_own_class) {
    Node& node = flame.nodes[index];
    const auto activity = static_cast<Activity>(node.category);
    if ((activity == Activity::Waiting || activity == Activity::NoSymbols) &&
        weight < node.total / 2)
      node.category = static_cast<size_t>(Activity::Other);
  }
  return flame;
}

std::vector<Flame::Category> devices_in(const OpTable& table) {
  static const std::map<std::string_view, std::string_view> kColours = {
      {kKernelDevice, "#e69f00"}, {kXnnpackDevice, "#56b4e9"}, {"cpu", "#e69f00"},
      {"gpu", "#f0e442"},         {"ane", "#56b4e9"},          {kUnknownDevice, "#999999"}};
  constexpr std::string_view kSpare[] = {"#009e73", "#cc79a7", "#0072b2", "#d55e00"};
  std::vector<Flame::Category> devices;
  size_t spare = 0;
  for (const OpGroup& group : group_ops(table, "device")) {
    const auto known = kColours.find(group.name);
    devices.push_back(
        {group.name, std::string(known != kColours.end() ? known->second
                                                         : kSpare[spare++ % std::size(kSpare)])});
  }
  devices.push_back({table.stall_ms > 0 ? "stalls, and between ops" : "between ops", "#d0d4d9"});
  return devices;
}

Flame flame_of(const std::vector<FlameMethod>& methods, const std::string& title, OpLayout layout) {
  bool has_times = true;
  Basis basis = Basis::Measured;
  OpTable all;
  for (const FlameMethod& method : methods) {
    const OpTable& table = *method.ops;
    if (table.total_ms <= 0 && !table.has_shares()) fail("{} gives no op a cost to draw", title);
    has_times = has_times && table.total_ms > 0;
    basis = std::max(basis, table.basis);
    all.stall_ms += table.stall_ms;
    for (const OpGroup& group : group_ops(table, "device"))
      all.rows.push_back({.device = group.name, .share = group.share});
  }
  const std::vector<Flame::Category> devices = devices_in(all);
  FlameBuilder builder({.title = fmt::format("{} ({})", title, name_of(basis)),
                        .categories = devices,
                        .unit = has_times ? "ms" : "ppm",
                        .ms_per_unit = has_times ? std::optional(1.0) : std::nullopt});
  for (const FlameMethod& method : methods) add_method(builder, method, devices, has_times, layout);
  return builder.finish(layout == OpLayout::InOrder);
}

}  // namespace modelwhy
