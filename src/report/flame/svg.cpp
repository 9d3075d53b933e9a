// A frame is a group with a title, a rectangle and a label. The title's first line is as
// flamegraph.pl writes it, so a graph of stacks can be read back.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>

#include "base/privacy.h"
#include "base/text.h"
#include "report/flame/flame.h"

namespace modelwhy {
namespace {

constexpr double kWidth = 1200;
constexpr double kMargin = 10;
constexpr double kInnerWidth = kWidth - 2 * kMargin;
constexpr double kRowHeight = 17;
constexpr double kCharacterWidth = 6.7;  // of a monospace font at 11 pixels
constexpr double kNarrowest = 0.2;

std::string fitted(std::string label, double width) {
  constexpr double kPadding = 5;
  const auto room = static_cast<size_t>(std::max(0.0, width - kPadding) / kCharacterWidth);
  if (room < 3) return "";
  for (size_t at = 0; label.size() > room && (at = label.find("::")) != std::string::npos;)
    label.erase(0, at + 2);
  return label.size() > room ? label.substr(0, room - 2) + ".." : label;
}

bool is_dark(const std::string& colour) {
  const auto channel = [&](size_t at) { return std::stoi(colour.substr(at, 2), nullptr, 16); };
  return 0.299 * channel(1) + 0.587 * channel(3) + 0.114 * channel(5) < 110;
}

struct Look {
  std::string colour;
  std::string remark;
};

// Draws from the top down.
class Canvas {
 public:
  Canvas() : svg_(document_.append_child("svg")) {
    set(svg_, {{"xmlns", "http://www.w3.org/2000/svg"},
               {"font-family", "Menlo, Consolas, 'DejaVu Sans Mono', monospace"},
               {"font-size", "11"}});
    set(svg_.append_child("rect"), {{"width", "100%"}, {"height", "100%"}, {"fill", "#ffffff"}});
  }

  void heading(const std::string& text) {
    y_ += kRowHeight / 2;
    set(write(svg_, text, kMargin, y_), {{"font-size", "14"}, {"font-weight", "bold"}});
    y_ += kRowHeight + 4;
  }

  void caption(const std::string& text) {
    set(write(svg_, text, kMargin, y_), {{"fill", "#555555"}});
    y_ += kRowHeight + 2;
  }

  void legend(const std::vector<Flame::Category>& entries) {
    constexpr double kSwatch = 16;
    double x = kMargin;
    for (const auto& [name, colour, amount] : entries) {
      const double width = 2 * kSwatch + 4 + kCharacterWidth * static_cast<double>(name.size());
      if (x + width > kWidth) std::tie(x, y_) = std::pair(kMargin, y_ + kRowHeight + 3);
      box(svg_, x, y_, kSwatch, colour);
      write(svg_, name, x + kSwatch + 4, y_);
      x += width;
    }
    y_ += kRowHeight + 8;
  }

  void graph(const Flame& flame, double width,
             const std::function<Look(const Flame::Node&)>& look) {
    const double scale = width / flame.total();
    const auto is_drawn = [&](const Flame::Node& node) { return node.total * scale >= kNarrowest; };
    size_t deepest = 0;
    for (const Flame::Node& node : flame.nodes)
      deepest = std::max(deepest, is_drawn(node) ? node.depth : 0);
    const std::vector<double> starts = flame.starts();
    for (size_t i = 0; i < flame.nodes.size(); ++i) {
      const Flame::Node& node = flame.nodes[i];
      if (!is_drawn(node)) continue;
      const auto [colour, remark] = look(node);
      const double x = kMargin + starts[i] * scale;
      const double y = y_ + kRowHeight * static_cast<double>(deepest - node.depth);
      pugi::xml_node group = svg_.append_child("g");
      group.append_child("title").text() = tooltip(flame, node, remark).c_str();
      box(group, x, y, node.total * scale, colour);
      if (const std::string label = fitted(node.label, node.total * scale); !label.empty())
        set(write(group, label, x + 3, y), {{"fill", is_dark(colour) ? "#ffffff" : "#000000"}});
    }
    y_ += kRowHeight * static_cast<double>(deepest + 1) + kMargin;
  }

  std::string finish() {
    set(svg_, {{"width", number(kWidth)},
               {"height", number(y_)},
               {"viewBox", fmt::format("0 0 {} {}", kWidth, y_)}});
    // Unlike a stream, this ties no standard library to that of pugixml's build.
    struct Writer : pugi::xml_writer {
      void write(const void* data, size_t size) override {
        text.append(static_cast<const char*>(data), size);
      }
      std::string text;
    } writer;
    document_.save(writer, "", pugi::format_no_declaration | pugi::format_indent);
    return writer.text;
  }

 private:
  static std::string number(double value) { return fmt::format("{:.6g}", value); }

  static void set(pugi::xml_node node,
                  std::initializer_list<std::pair<const char*, std::string>> attributes) {
    for (const auto& [name, value] : attributes) node.append_attribute(name) = value.c_str();
  }

  static pugi::xml_node write(pugi::xml_node parent, const std::string& text, double x, double y) {
    constexpr double kBaseline = 12;
    pugi::xml_node node = parent.append_child("text");
    set(node, {{"x", number(x)}, {"y", number(y + kBaseline)}});
    node.text() = legal_text(text).c_str();
    return node;
  }

  static void box(pugi::xml_node parent, double x, double y, double width,
                  const std::string& colour) {
    constexpr double kLeastOutlined = 3;
    const pugi::xml_node rect = parent.append_child("rect");
    set(rect, {{"x", number(x)},
               {"y", number(y)},
               {"width", number(width)},
               {"height", number(kRowHeight - 1)},
               {"fill", colour}});
    if (width >= kLeastOutlined) set(rect, {{"stroke", "#ffffff"}, {"stroke-width", "0.5"}});
  }

  static std::string tooltip(const Flame& flame, const Flame::Node& node,
                             const std::string& remark) {
    std::string amount = fmt::format("{:.6f}", node.total);
    amount.erase(amount.find_last_not_of('0') + 1);
    if (amount.ends_with('.')) amount.pop_back();
    std::string text = legal_text(fmt::format("{} ({} {}, {:.2f}%)", node.name, amount, flame.unit,
                                              100 * node.total / flame.total()));
    const bool adds_time = flame.ms_per_unit && flame.unit != "ms";
    for (const std::string& line :
         {adds_time ? format_ms(node.total * *flame.ms_per_unit) : "", remark, node.detail}) {
      if (!line.empty()) text += '\n' + legal_text(line);
    }
    return text;
  }

  pugi::xml_document document_;
  pugi::xml_node svg_;
  double y_ = 0;
};

std::string title_of(const Flame& flame) {
  if (flame.ms_per_unit) return flame.title + ", " + format_ms(flame.total() * *flame.ms_per_unit);
  if (flame.unit == "ppm") return flame.title;
  return fmt::format("{}, {:.0f} {}", flame.title, flame.total(), flame.unit);
}

// For each key, the amount in it and in what it calls. A recursive call is not counted again.
std::map<std::string, double> amounts_in(const Flame& flame, double scale) {
  std::map<std::string, double> amounts;
  for (const Flame::Node& node : flame.nodes) {
    bool is_recursive = false;
    for (const Flame::Node* up = &node; up->depth > 0 && !is_recursive;) {
      up = &flame.nodes[up->parent];
      is_recursive = up->key == node.key;
    }
    if (!is_recursive) amounts[node.key] += node.total * scale;
  }
  return amounts;
}

// Of times if both graphs have them, and otherwise of shares.
class Difference {
 public:
  Difference(const Flame& before, const Flame& after)
      : has_times_(before.ms_per_unit && after.ms_per_unit),
        before_(amounts_in(before, scale_of(before))),
        after_(amounts_in(after, scale_of(after))) {}

  bool has_times() const { return has_times_; }
  double size_of(const Flame& flame) const { return flame.total() * scale_of(flame); }

  size_t kind_of(const Flame::Node& node) {
    const double before = before_[node.key];
    const double after = after_[node.key];
    if (before == 0 || after == 0) return after == 0 ? 0 : kinds_of_change().size() - 1;
    constexpr double kBounds[] = {0.5, 0.9, 1.1, 2};
    return 1 + std::ranges::count_if(kBounds, [&](double bound) { return after / before > bound; });
  }

  Look look_of(const Flame::Node& node) {
    const auto shown = has_times_ ? format_ms : format_share;
    const auto& [name, colour, amount] = kinds_of_change()[kind_of(node)];
    return {colour, fmt::format("{}: {} in all of A, {} in all of B", name,
                                shown(before_[node.key]), shown(after_[node.key]))};
  }

 private:
  double scale_of(const Flame& flame) const {
    return has_times_ ? flame.ms_per_unit.value_or(1) : 1 / flame.total();
  }

  bool has_times_;
  std::map<std::string, double> before_;
  std::map<std::string, double> after_;
};

}  // namespace

std::string legal_text(const std::string& text) {
  using nlohmann::json;
  std::string result =
      json::parse(json(reportable(text)).dump(-1, ' ', false, json::error_handler_t::replace));
  for (const char* illegal : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (size_t at = 0; (at = result.find(illegal, at)) != std::string::npos;)
      result[at + 2] = '\xBD';
  }
  return result;
}

// Too long a name loses its namespaces first, and then its end.
const std::vector<Flame::Category>& kinds_of_change() {
  static const std::vector<Flame::Category> kKinds = {
      {"vanished", "#08519c"},   {"halved or less", "#6baed6"}, {"shrank", "#c6dbef"},
      {"within 10%", "#e4e4e4"}, {"grew", "#fdd0a2"},           {"doubled or more", "#fd8d3c"},
      {"new", "#a63603"}};
  return kKinds;
}

std::array<std::vector<size_t>, 2> changes_between(const Flame& before, const Flame& after) {
  Difference difference(before, after);
  std::array<std::vector<size_t>, 2> kinds;
  for (const Flame::Node& node : before.nodes) kinds[0].push_back(difference.kind_of(node));
  for (const Flame::Node& node : after.nodes) kinds[1].push_back(difference.kind_of(node));
  return kinds;
}

std::string flame_svg(const Flame& flame) {
  std::vector<Flame::Category> legend;
  for (const auto& [name, colour, amount] : flame.categories) {
    if (amount > 0) legend.push_back({name + " " + format_share(amount / flame.total()), colour});
  }
  Canvas canvas;
  canvas.heading(title_of(flame));
  canvas.legend(legend);
  canvas.graph(flame, kInnerWidth, [&](const Flame::Node& node) {
    return Look{flame.categories[node.category].colour, flame.category_of(node)};
  });
  return canvas.finish();
}

std::string differential_svg(const Flame& before, const Flame& after) {
  Difference difference(before, after);
  const auto look = [&](const Flame::Node& node) { return difference.look_of(node); };
  Canvas canvas;
  canvas.heading("From A to B");
  canvas.caption(difference.has_times()
                     ? "Widths are times, at the same scale. Colours show the change in time."
                     : "Widths and colours show shares, which are not times.");
  canvas.legend(kinds_of_change());
  const double largest = std::max(difference.size_of(before), difference.size_of(after));
  for (const auto& [letter, flame] : {std::pair("A  ", &before), std::pair("B  ", &after)}) {
    canvas.heading(letter + title_of(*flame));
    canvas.graph(*flame, kInnerWidth * difference.size_of(*flame) / largest, look);
  }
  return canvas.finish();
}

}  // namespace modelwhy
