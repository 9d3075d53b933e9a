#include "passes/choose/cook_toom.h"

#include <array>
#include <cmath>

namespace modelwhy::passes {
namespace {

constexpr std::array<double, CookToom::kMostProducts - 1> kPoints = {0, 1, -1, 2, -2, 0.5, -0.5};

// Coefficients are in rising order.
void multiply_by_root(std::vector<double>& polynomial, double root) {
  polynomial.insert(polynomial.begin(), 0);
  for (size_t i = 0; i + 1 < polynomial.size(); ++i) polynomial[i] -= root * polynomial[i + 1];
}

}  // namespace

CookToom::CookToom(int64_t outputs, int64_t taps) {
  for (int64_t i = 0; i < outputs + taps - 2; ++i) points.push_back(kPoints.at(i));
  std::vector<double> of_all = {1};
  for (const double point : points) {
    std::vector<double> of_others = {1};
    double at_point = 1;
    for (const double other : points) {
      if (other == point) continue;
      multiply_by_root(of_others, other);
      at_point *= point - other;
    }
    of_inputs.push_back(of_others);
    std::vector<double>& row = of_taps.emplace_back();
    for (int64_t tap = 0; tap < taps; ++tap) row.push_back(std::pow(point, tap) / at_point);
    multiply_by_root(of_all, point);
  }
  of_inputs.push_back(of_all);
  of_taps.emplace_back(taps).back() = 1;
}

}  // namespace modelwhy::passes
