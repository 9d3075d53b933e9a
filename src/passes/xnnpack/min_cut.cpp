// Maximum flow by shortest augmenting paths. A group is one edge of its weight, which every member
// can enter and leave freely, so a cut through the group pays for it once.

#include "passes/xnnpack/min_cut.h"

#include <algorithm>

namespace modelwhy::passes {

void MinCut::add_edge(int from, int to, int64_t room) {
  edges_from_[from].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({to, room});
  edges_from_[to].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({from, 0});
}

void MinCut::add_group(const std::vector<int>& members, int64_t weight) {
  constexpr int64_t kUnlimited = INT64_MAX / 2;
  const int entrance = static_cast<int>(edges_from_.size());
  edges_from_.resize(entrance + 2);
  add_edge(entrance, entrance + 1, weight);
  for (const int member : members) {
    add_edge(member, entrance, kUnlimited);
    add_edge(entrance + 1, member, kUnlimited);
  }
}

std::vector<int> MinCut::search() const {
  std::vector<int> reached_by(edges_from_.size(), -1);
  std::vector<int> queue = {kMove};
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const int edge : edges_from_[queue[next]]) {
      const auto [to, room] = edges_[edge];
      if (room == 0 || to == kMove || reached_by[to] >= 0) continue;
      reached_by[to] = edge;
      queue.push_back(to);
    }
  }
  return reached_by;
}

std::vector<bool> MinCut::solve() {
  std::vector<int> reached_by;
  while ((reached_by = search())[kStay] >= 0) {
    std::vector<int> path;
    for (int node = kStay; node != kMove; node = edges_[path.back() ^ 1].to)
      path.push_back(reached_by[node]);
    int64_t flow = INT64_MAX;
    for (const int edge : path) flow = std::min(flow, edges_[edge].room);
    for (const int edge : path) {
      edges_[edge].room -= flow;
      edges_[edge ^ 1].room += flow;
    }
  }
  std::vector<bool> moved;
  moved.reserve(reached_by.size());
  for (const int edge : reached_by) moved.push_back(edge >= 0);
  moved[kMove] = true;
  return moved;
}

}  // namespace modelwhy::passes
