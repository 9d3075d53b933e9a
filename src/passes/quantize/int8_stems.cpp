// XNNPACK's int8 kernels read 8 channels of a tap at a time, so a first layer with 3 wastes most of
// them. With a stride of n, n neighbouring pixels are read as the channels of one, which needs no
// copy and leaves fewer, fuller taps.

#include "base/divide.h"
#include "cost/slow_paths.h"
#include "passes/pass.h"
#include "rewrite/build.h"

namespace modelwhy::passes {
namespace {

// Of [out, rows, columns, in], with zeros before and after its columns.
Value with_columns_padded(Value filter, int64_t before, int64_t columns) {
  const int64_t channels = filter.shape[3];
  const int64_t old_run = filter.shape[2] * channels;
  const int64_t runs = filter.shape[0] * filter.shape[1];
  std::vector<int8_t> steps(runs * columns * channels);
  for (int64_t run = 0; run < runs; ++run) {
    std::memcpy(&steps[(run * columns + before) * channels],
                filter.data.slice(run * old_run, old_run, "a filter").data(), old_run);
  }
  filter.shape[2] = columns;
  filter.data = Bytes::of(std::move(steps));
  filter.key.clear();
  return filter;
}

void read_pixels_as_channels(Rewriter& r, const Op& op) {
  if (!op.is(Xnn::Conv2d) || ConvolutionOp{op}.groups() != 1) return;
  const LayerOp layer{op};
  const Value& input = r[layer.input()];
  const Value& filter = r[layer.weight()];
  const Window window = ConvolutionOp{op}.window(2);
  const int64_t pixels = window.stride;
  if (input.dtype != DType::I8 || executorch::cannot_leave_delegate(input) || input.rank() != 4 ||
      !filter.is_constant() || filter.dtype != DType::I8 || filter.rank() != 4 ||
      filter.marks.is_shared || pixels < 2 || window.dilation != 1 ||
      pixels * input.shape[3] > kInt8ChannelRun)
    return;
  require(!input.dynamic, kSizeVaries);
  require(input.shape[2] % pixels == 0, "its stride does not divide the image's width");
  Window folded{.before = divide_up(window.before, pixels)};
  const int64_t shift = folded.before * pixels - window.before;
  folded.taps = divide_up(shift + window.taps, pixels);
  folded.after =
      r[op.result()].shape[2] - 1 + folded.taps - folded.before - input.shape[2] / pixels;
  require(folded.taps < window.taps && folded.after >= 0, kNoGain);

  Value wide = with_columns_padded(filter, shift, folded.taps * pixels);
  wide.shape = {wide.shape[0], wide.shape[1], folded.taps, pixels * input.shape[3]};
  Op conv = op;
  ConvolutionOp::set_window(conv, 2, folded);
  ConvolutionOp::set_input_channels(conv, wide.shape[3]);
  const ValueId cells = reshape(
      r, layer.input(), {input.shape[0], input.shape[1], input.shape[2] / pixels, wide.shape[3]});
  conv.inputs = inputs_with(conv, layer.input(), cells);
  r.replace(rebuilt(r, conv, inputs_with(conv, layer.weight(), r.add_constant(wide))));
}

}  // namespace

const Pass kInt8Stems = {
    .info = {.name = "int8-stems",
             .description = "int8 convolutions of few channels given fuller taps",
             .phase = Phase::Target,
             .exactness = Exactness::Exact,
             .repairs = "slow-int8"},
    .body = read_pixels_as_channels,
    .keeps_type = true};

}  // namespace modelwhy::passes
