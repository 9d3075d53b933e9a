#include <algorithm>
#include <cmath>

#include "formats/coreml/evaluate/kernels.h"
#include "formats/coreml/read/axes.h"

namespace modelwhy::coreml {
namespace {

using Row = std::vector<double>;

// The elements of x as rows that run along some of its axes.
class RowsAlong {
 public:
  RowsAlong(const Node& node, const Ints& axes) : dtype_(node.output().dtype) {
    const Value& x = node.tensor("x");
    Ints is_along(x.rank());
    for (const int64_t axis : axes) size_at(is_along, axis) = 1;
    order_ = identity_order(x.rank());
    std::ranges::stable_sort(order_, {}, [&](int64_t axis) { return is_along[axis]; });
    for (const int64_t axis : order_) length_ *= is_along[axis] != 0 ? x.shape[axis] : 1;
    rows_ = transposed(x, order_);
    if (rows_.elements() == 0) throw NotKnown();
  }

  // The rows that `change` leaves, end to end.
  template <typename Change>
  Bytes each(Change change) const {
    Sink sink(dtype_);
    Row row;
    for (int64_t first = 0, end = rows_.elements(); first < end; first += length_) {
      row.resize(length_);
      load<double>(rows_, first, row);
      change(row, first / length_);
      for (const double number : row) sink.push(number);
    }
    return sink.take();
  }

  // The same for rows that keep their length, in the layout of x.
  template <typename Change>
  Bytes in_place(Change change) const {
    return transposed({.dtype = dtype_, .shape = rows_.shape, .data = each(change)},
                      inverse_of(order_))
        .data;
  }

 private:
  DType dtype_;
  Ints order_;
  int64_t length_ = 1;
  Value rows_;
};

template <typename Term>
double sum_of(const Row& row, Term term) {
  double sum = 0;
  for (const double x : row) sum += term(x);
  return sum;
}

double sum(const Row& row) { return sum_of(row, std::identity()); }

double squares(const Row& row) {
  return sum_of(row, [](double x) { return x * x; });
}

double log_sum_exp(const Row& row) {
  const double top = std::ranges::max(row);
  return top + std::log(sum_of(row, [&](double x) { return std::exp(x - top); }));
}

double product(const Row& row) {
  double result = 1;
  for (const double x : row) result *= x;
  return result;
}

const std::map<std::string, double (*)(const Row&)>& reducers() {
  static const std::map<std::string, double (*)(const Row&)> functions = {
      {"reduce_sum", sum},
      {"reduce_prod", product},
      {"reduce_sum_square", squares},
      {"reduce_log_sum_exp", log_sum_exp},
      {"reduce_mean", [](const Row& row) { return sum(row) / row.size(); }},
      {"reduce_max", [](const Row& row) { return std::ranges::max(row); }},
      {"reduce_min", [](const Row& row) { return std::ranges::min(row); }},
      {"reduce_l2_norm", [](const Row& row) { return std::sqrt(squares(row)); }},
      {"reduce_l1_norm",
       [](const Row& row) { return sum_of(row, [](double x) { return std::abs(x); }); }},
  };
  return functions;
}

Ints axes_of(const Node& node) {
  return node.has("axes") ? node.ints("axes") : identity_order(node.shape().size());
}

Bytes reduce(const Node& node) {
  const auto function = reducers().at(node.type());
  return RowsAlong(node, axes_of(node)).each([&](Row& row, int64_t) { row = {function(row)}; });
}

Bytes softmax(const Node& node) {
  return RowsAlong(node, {node.integer("axis", -1)}).in_place([](Row& row, int64_t) {
    std::vector<float> shares(row.begin(), row.end());
    apply_softmax(shares);
    row.assign(shares.begin(), shares.end());
  });
}

Bytes cumsum(const Node& node) {
  const bool is_reversed = node.flag("reverse");
  const bool is_exclusive = node.flag("exclusive");
  return RowsAlong(node, {node.integer("axis", 0)}).in_place([&](Row& row, int64_t) {
    double total = 0;
    for (size_t i = 0; i < row.size(); ++i) {
      double& x = row[is_reversed ? row.size() - 1 - i : i];
      const double before = total;
      total += x;
      x = is_exclusive ? before : total;
    }
  });
}

// A layer norm has a gamma for each element of a row, and an instance norm one for each channel.
Bytes normalize(const Node& node) {
  const bool is_layer = node.type() == "layer_norm";
  const Ints all = identity_order(node.shape().size());
  const double epsilon = number_or(node, "epsilon", 1e-5);
  const Row gamma = node.has("gamma") ? loaded(node.tensor("gamma")) : Row{1};
  const Row beta = node.has("beta") ? loaded(node.tensor("beta")) : Row{0};
  if (gamma.empty() || beta.empty()) throw NotKnown();
  const RowsAlong rows(node, is_layer ? axes_of(node) : part_of(all, 2, std::ssize(all)));
  return rows.in_place([&](Row& row, size_t number) {
    const double mean = sum(row) / row.size();
    for (double& x : row) x -= mean;
    const double deviation = std::sqrt(squares(row) / row.size() + epsilon);
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t index = is_layer ? i : number;
      row[i] = row[i] / deviation * gamma[index % gamma.size()] + beta[index % beta.size()];
    }
  });
}

Bytes l2_norm(const Node& node) {
  const double epsilon = number_or(node, "epsilon", 1e-6);
  return RowsAlong(node, {-3, -2, -1}).in_place([&](Row& row, int64_t) {
    const double length = std::sqrt(squares(row) + epsilon);
    for (double& x : row) x /= length;
  });
}

}  // namespace

void apply_softmax(std::span<float> row) {
  const float top = std::ranges::max(row);
  double total = 0;
  for (float& x : row) total += x = std::exp(x - top);
  for (float& x : row) x /= static_cast<float>(total);
}

Kernels reduction_kernels() {
  Kernels kernels = {{"softmax", softmax},
                     {"cumsum", cumsum},
                     {"layer_norm", normalize},
                     {"instance_norm", normalize},
                     {"l2_norm", l2_norm}};
  for (const auto& [type, function] : reducers()) kernels[type] = reduce;
  return kernels;
}

}  // namespace modelwhy::coreml
