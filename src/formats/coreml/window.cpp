#include "formats/coreml/window.h"

#include <algorithm>

namespace modelwhy::coreml {

std::vector<Window> windows_of(const Node& node) {
  const Ints kernel = node.kernel();
  const size_t count = kernel.size();
  if (node.shape().size() != count + 2 || shape_of(node.output()).size() != count + 2)
    throw NotKnown();
  const Ints strides = node.strides();
  const Ints dilations = node.ints("dilations", count, 1);
  const std::string padding = node.text("pad_type", "valid");
  const Ints pads = padding == "custom" ? node.ints("pad", 2 * count, 0) : Ints(2 * count, 0);
  std::vector<Window> windows;
  for (size_t i = 0; i < count; ++i) {
    Window window{kernel[i], strides[i], pads[2 * i], pads[2 * i + 1], dilations[i]};
    if (std::min({window.size, window.stride, window.dilation}) < 1) throw NotKnown();
    if (padding.starts_with("same")) {
      int64_t dense = node.shape()[i + 2];
      int64_t strided = node.output().shape[i + 2];
      if (node.type() == "conv_transpose") std::swap(dense, strided);
      const int64_t reach = (window.size - 1) * window.dilation + 1;
      const int64_t total = std::max<int64_t>((strided - 1) * window.stride + reach - dense, 0);
      window.before = padding == "same_lower" ? total - total / 2 : total / 2;
      window.after = total - window.before;
    }
    windows.push_back(window);
  }
  return windows;
}

}  // namespace modelwhy::coreml
