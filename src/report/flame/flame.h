#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

// Flame graphs of sampled stacks and of a model's ops, and the files that they are written as.
namespace modelwhy {

struct OpTable;
struct Stacks;

struct Flame {
  struct Node {
    std::string name;    // whole, as folded stacks spell it
    std::string label;   // short
    std::string key;     // equal for what is the same thing in another graph
    std::string detail;  // for the tooltip
    size_t category = 0;
    double own = 0;
    double total = 0;  // with its children's
    size_t parent = 0;
    size_t depth = 0;
    std::vector<size_t> children;
    std::optional<size_t> row;  // of the op that it stands for
  };
  struct Category {
    std::string name;
    std::string colour;  // "#0072b2"
    double amount = 0;
  };

  std::string title;
  std::vector<Node> nodes;  // the root is first, and a parent comes before its children
  std::vector<Category> categories;
  std::string unit;
  std::optional<double> ms_per_unit;

  double total() const { return nodes[0].total; }
  // Empty for a node that only holds others, of several categories.
  std::string category_of(const Node& node) const;
  // Where each node begins, with children side by side from their parent's left edge.
  std::vector<double> starts() const;
};

// Coloured by class of work.
Flame flame_of(const Stacks& stacks);

enum class OpLayout {
  ByDevice,  // method > device > type > op
  ByModule,  // method > each part of the module's path > type > op
  InOrder,   // method > delegate call or run of one device > op
};

// The last is for what is on no one device.
std::vector<Flame::Category> devices_in(const OpTable& table);

struct FlameMethod {
  const OpTable* ops = nullptr;
  std::string name;  // may be empty
  size_t calls = 1;
};

// Coloured by device. Fails if a table has neither times nor shares.
Flame flame_of(const std::vector<FlameMethod>& methods, const std::string& title, OpLayout layout);

// From "vanished" to "new", in blue against orange, which colour-blind readers tell apart.
const std::vector<Flame::Category>& kinds_of_change();
// For each node of either graph, a position in that list.
std::array<std::vector<size_t>, 2> changes_between(const Flame& before, const Flame& after);

// Without control characters, U+FFFE, U+FFFF and bytes that are not UTF-8, none of which XML
// admits.
std::string legal_text(const std::string& text);

// Each is one <svg> element, with no script and no ids, so a page can hold several.
std::string flame_svg(const Flame& flame);
// A above B, coloured by what changed, so that what vanished still has a place.
std::string differential_svg(const Flame& before, const Flame& after);

// Times are in nanoseconds; samples stay samples.
std::string folded_text(const Flame& flame);
// Chrome's trace events, which Perfetto opens. Each flame is a process.
std::string trace_json(const std::vector<Flame>& flames);

}  // namespace modelwhy
