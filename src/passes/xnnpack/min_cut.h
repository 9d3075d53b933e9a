#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace modelwhy::passes {

// Puts each item on one of two sides, so that the groups with members on both weigh the least.
class MinCut {
 public:
  // Two items that cannot move. The others are numbered from kFirstItem.
  static constexpr int kStay = 0;
  static constexpr int kMove = 1;
  static constexpr int kFirstItem = 2;

  explicit MinCut(size_t items) : edges_from_(kFirstItem + items) {}

  void add_group(const std::vector<int>& members, int64_t weight);

  // By item, whether it is on kMove's side. Of equally good answers, the one that moves the fewest.
  std::vector<bool> solve();

 private:
  struct Edge {
    int to = 0;
    int64_t room = 0;
  };
  void add_edge(int from, int to, int64_t room);
  // For each node that kMove reaches, the edge by which it does so; otherwise -1.
  std::vector<int> search() const;

  std::vector<Edge> edges_;  // an edge and its reverse differ in the last bit of their index
  std::vector<std::vector<int>> edges_from_;
};

}  // namespace modelwhy::passes
