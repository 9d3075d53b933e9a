// The input's transform is a depthwise filter for each product, with the tile as its stride. The
// products are convolutions, the output's transform is sums, and a join interleaves the outputs.

#include "passes/choose/tiled_filtering.h"

#include <algorithm>
#include <cmath>

#include "base/divide.h"
#include "passes/choose/cook_toom.h"
#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

constexpr int64_t kMostTapsAtOnce = 5;

// With a stride, the taps that are so many apart read one subsequence of the input: a phase.
int64_t taps_in_phase(const Window& window, int64_t phase) {
  return divide_up(window.taps - phase, window.stride);
}

// A long filter is cut into pieces of the tile's length. Each then reads the transform of the next
// tile, so the products are convolutions over the tiles.
int64_t piece_of(int64_t taps, int64_t tile) { return taps <= kMostTapsAtOnce ? taps : tile; }

std::vector<ValueId> tile_outputs(Rewriter& r, const CookToom& method,
                                  const std::vector<ValueId>& products, int64_t tile,
                                  const std::optional<Bounds>& bounds) {
  std::vector<std::vector<ValueId>> terms(tile);
  for (size_t j = 1; j < method.points.size(); ++j) {
    const double point = method.points[j];
    std::array by_parity = {products[j], products[j]};
    if (j + 1 < method.points.size() && method.points[j + 1] == -point) {
      by_parity = {binary(r, Xnn::Add, products[j], products[j + 1]),
                   binary(r, Xnn::Subtract, products[j], products[j + 1])};
      ++j;
    }
    for (int64_t i = 0; i < tile; ++i)
      terms[i].push_back(multiply(r, by_parity.at(i % 2), std::pow(point, i)));
  }
  terms.front().push_back(products.front());
  terms.back().push_back(products.back());
  std::vector<ValueId> outputs;
  for (const std::vector<ValueId>& sum : terms) outputs.push_back(clamped_sum(r, sum, bounds));
  return outputs;
}

// Joined on the next axis, they lie in the order of positions.
ValueId interleaved(Rewriter& r, const std::vector<ValueId>& outputs, size_t axis, int64_t length) {
  Ints shape = r[outputs[0]].shape;
  shape[axis] *= std::ssize(outputs);
  return slice(r, reshape(r, concat(r, outputs, axis + 1), shape), axis, 0, length);
}

class PhaseBuilder {
 public:
  PhaseBuilder(Rewriter& r, const Tiling& tiling, const Filtering& conv, int64_t phase)
      : r_(r),
        tiling_(tiling),
        conv_(conv),
        window_(conv.window(tiling.axis)),
        length_(conv.length(r, tiling.axis)),
        phase_(phase),
        taps_(taps_in_phase(window_, phase)),
        piece_(piece_of(taps_, tiling.tile)),
        pieces_(divide_up(taps_, piece_)) {}

  ValueId build(const Tiling::Finish& finish) {
    const size_t axis = tiling_.axis;
    Filtering core = conv_;
    core.window(axis) = {.taps = pieces_};
    if (taps_ == 1) {
      core.input = filtered(r_, conv_.input, axis, {{offset_of(0), 1}}, window_.stride, length_);
      core.filter = gather(r_, conv_.filter, axis, {phase_});
      return finish(core);
    }
    core.clamp.reset();
    const CookToom method(tiling_.tile, piece_);
    const std::vector<ValueId> products = tiling_.is_grouped
                                              ? grouped_products(method, core, finish)
                                              : single_products(method, core, finish);
    return interleaved(r_, tile_outputs(r_, method, products, tiling_.tile, conv_.clamp), axis,
                       length_);
  }

 private:
  int64_t offset_of(int64_t index) const {
    return phase_ - window_.before + index * window_.stride;
  }

  ValueId transformed_input(const std::vector<double>& row) const {
    std::map<int64_t, double> taps;
    for (int64_t i = 0; i < std::ssize(row); ++i) {
      if (row[i] != 0) taps[offset_of(i)] = row[i];
    }
    return filtered(r_, conv_.input, tiling_.axis, taps, tiling_.tile * window_.stride,
                    divide_up(length_, tiling_.tile) + pieces_ - 1);
  }

  // A row for each piece, over all of the filter's taps.
  Matrix filter_rows(const std::vector<double>& of_piece) const {
    Matrix rows(pieces_, std::vector<double>(window_.taps));
    for (int64_t tap = 0; tap < taps_; ++tap)
      rows[tap / piece_][phase_ + tap * window_.stride] = of_piece[tap % piece_];
    return rows;
  }

  std::vector<ValueId> single_products(const CookToom& method, Filtering core,
                                       const Tiling::Finish& finish) const {
    std::vector<ValueId> products;
    for (size_t j = 0; j < method.of_taps.size(); ++j) {
      core.input = transformed_input(method.of_inputs[j]);
      core.filter = combined(r_, conv_.filter, tiling_.axis, filter_rows(method.of_taps[j]));
      core.bias = j == CookToom::kPointOne ? conv_.bias : kNoValue;
      products.push_back(finish(core));
    }
    return products;
  }

  std::vector<ValueId> grouped_products(const CookToom& method, Filtering core,
                                        const Tiling::Finish& finish) const {
    const int64_t count = std::ssize(method.of_taps);
    const Ints old = r_[conv_.filter].shape;
    std::vector<ValueId> inputs;
    Matrix rows;
    for (int64_t j = 0; j < count; ++j) {
      inputs.push_back(transformed_input(method.of_inputs[j]));
      std::ranges::move(filter_rows(method.of_taps[j]), std::back_inserter(rows));
    }
    core.input = concat(r_, inputs, 3);
    core.groups *= count;
    const ValueId all = combined(r_, conv_.filter, tiling_.axis, rows);
    const int64_t outer =
        element_count({old.begin(), old.begin() + static_cast<ptrdiff_t>(tiling_.axis)});
    Ints shape = old;
    shape[0] *= count;
    shape[tiling_.axis] = pieces_;
    core.filter = reshape(
        r_,
        swap_axes(r_, reshape(r_, all, {outer, count, r_[all].elements() / outer / count}), 0, 1),
        shape);
    if (conv_.bias != kNoValue) {
      Ints places = identity_order(shape[0]);
      for (int64_t& place : places) place -= old[0] * static_cast<int64_t>(CookToom::kPointOne);
      core.bias = gather(r_, conv_.bias, 0, places);
    }
    const ValueId joined = finish(core);
    std::vector<ValueId> products;
    for (int64_t j = 0; j < count; ++j)
      products.push_back(slice(r_, joined, 3, j * old[0], old[0]));
    return products;
  }

  Rewriter& r_;
  const Tiling& tiling_;
  const Filtering& conv_;
  Window window_;
  int64_t length_;
  int64_t phase_;
  int64_t taps_;
  int64_t piece_;
  int64_t pieces_;
};

// Positions that are a dilation apart form a sequence of their own, with an ordinary filter. Those
// sequences become the columns of a 1-D convolution, and else more images.
ValueId without_dilation(Rewriter& r, Tiling tiling, Filtering conv, const Tiling::Finish& finish) {
  const size_t axis = tiling.axis;
  const Window old = conv.window(axis);
  const int64_t step = old.dilation;
  const int64_t length = conv.length(r, axis);
  const bool is_line = r[conv.input].shape[3 - axis] == 1 && conv.length(r, 3 - axis) == 1 &&
                       conv.window(3 - axis).taps == 1;
  Ints shape = r[conv.input].shape;
  Ints before(4);
  Ints after(4);
  before[axis] = old.before % step;
  const int64_t rows = divide_up(shape[axis] + before[axis], step);
  after[axis] = rows * step - shape[axis] - before[axis];
  ValueId x = before == Ints(4) && after == before ? conv.input : pad(r, conv.input, before, after);
  const int64_t spare = divide_up(length, step) + old.taps - 1 - rows - old.before / step;
  const Window window{old.taps, 1, 1, old.before / step, std::max<int64_t>(spare, 0)};
  const Ints to_batch = axis == 1 ? Ints{0, 2, 1, 3, 4} : Ints{0, 3, 1, 2, 4};
  shape[axis] = rows;
  if (is_line) {
    conv.input = reshape(r, x, {shape[0], rows, step, shape[3]});
    conv.filter =
        reshape(r, conv.filter, {r[conv.filter].shape[0], old.taps, 1, r[conv.filter].shape[3]});
    conv.windows = {window, Window()};
    tiling.axis = 1;
  } else {
    Ints split = shape;
    split.insert(split.begin() + static_cast<ptrdiff_t>(axis) + 1, step);
    x = transpose(r, reshape(r, x, split), to_batch);
    conv.input = reshape(r, x, {shape[0] * step, shape[1], shape[2], shape[3]});
    conv.window(axis) = window;
  }
  x = tiling.build(r, conv, finish);
  const Ints made = r[x].shape;
  if (!is_line) {
    x = transpose(r, reshape(r, x, {shape[0], step, made[1], made[2], made[3]}),
                  inverse_of(to_batch));
    shape[3 - axis] = made[3 - axis];
  }
  shape[axis] = made[tiling.axis] * step;
  shape[3] = made[3];
  return slice(r, reshape(r, x, shape), axis, 0, length);
}

}  // namespace

int64_t Tiling::products(const Window& window) const {
  if (window.taps <= window.stride || (window.stride > 1 && window.dilation > 1)) return 0;
  int64_t most = 0;
  for (const int64_t phase : {int64_t{0}, window.stride - 1})
    most = std::max(most, tile + piece_of(taps_in_phase(window, phase), tile) - 1);
  return most <= CookToom::kMostProducts ? most : 0;
}

double Tiling::share(const Window& window, int64_t length) const {
  const int64_t tiles = divide_up(divide_up(length, window.dilation), tile) * window.dilation;
  int64_t multiplications = 0;
  for (int64_t phase = 0; phase < window.stride; ++phase) {
    const int64_t taps = taps_in_phase(window, phase);
    const int64_t piece = piece_of(taps, tile);
    multiplications += taps == 1 ? length : tiles * (tile + piece - 1) * divide_up(taps, piece);
  }
  return static_cast<double>(multiplications) / static_cast<double>(length * window.taps);
}

ValueId Tiling::build(Rewriter& r, const Filtering& conv, const Finish& finish) const {
  const Window& window = conv.window(axis);
  if (window.dilation > 1) return without_dilation(r, *this, conv, finish);
  if (window.stride == 1) return PhaseBuilder(r, *this, conv, 0).build(finish);
  Filtering part = conv;
  part.clamp.reset();
  std::vector<ValueId> phases;
  for (int64_t phase = 0; phase < window.stride; ++phase) {
    phases.push_back(PhaseBuilder(r, *this, part, phase).build(finish));
    part.bias = kNoValue;
  }
  return clamped_sum(r, phases, conv.clamp);
}

}  // namespace modelwhy::passes
