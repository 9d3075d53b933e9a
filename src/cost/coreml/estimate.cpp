#include "cost/coreml/estimate.h"

#include <algorithm>
#include <cmath>

namespace modelwhy::coreml {
namespace {

// An op as the planner counts it.
struct Load {
  double flops = 0;
  double bytes = 0;  // every operand, and the first output
  double input_elements = 0;
  double output_elements = 0;
};

Load load_of(const Node& node, const Work& work) {
  Load load;
  // The planner charges a lookup for its whole table, which would make an embedding look like most
  // of a language model. Here it pays for the rows that it reads.
  const bool is_lookup = node.family() == Family::Gather && !node.is_computed("x");
  for (const Value* value : is_lookup ? node.outputs() : node.operands()) {
    load.bytes += bytes_in(*value);
    load.input_elements += elements_in(*value);
  }
  if (!node.op().outputs.empty()) {
    load.bytes += bytes_in(node.output());
    load.output_elements = elements_in(node.output());
  }
  const Family family = node.family();
  if (family == Family::Pool || (is_contraction(family) && family != Family::Attention))
    load.flops = work.flops;
  if (family == Family::Conv) {
    load.flops /= std::max(
        1.0, static_cast<double>(element_count(node.ints("dilations", node.kernel().size(), 1))));
  }
  return load;
}

const Rates* rates_of(const Node& node, const Chip& chip) {
  // The recorded estimate for an LSTM is absurd (477 ms for 16 small steps); it is costed as an
  // RNN.
  const auto found = chip.rates.find(node.family() == Family::Recurrent ? "rnn" : node.type());
  return found == chip.rates.end() ? nullptr : &found->second;
}

const Rates::Point& nearest_point(const Rates& rates, const Load& load) {
  const double key = rates.key == Rates::Key::Intensity ? load.flops / std::max(load.bytes, 1.0)
                                                        : load.output_elements;
  return *std::ranges::min_element(rates.points, {}, [&](const Rates::Point& point) {
    return std::abs(std::log(std::max(key, 1e-3) / point.key));
  });
}

double estimate(const Load& load, const Rates* rates, Device device, const Chip& chip) {
  if (rates != nullptr) {
    if (const std::optional<double> per_ms = nearest_point(*rates, load).per_ms[device]) {
      return (rates->measure == Rates::Measure::Flops ? load.flops : load.input_elements) / *per_ms;
    }
  }
  return std::max(load.flops / chip.roofline[device].flops,
                  load.bytes / chip.roofline[device].bytes);
}

}  // namespace

PerDevice<double> estimates_ms(const Node& node, const Work& work, const Chip& chip) {
  if (work.bytes == 0) return {};
  const Load load =
      if_known([&] { return load_of(node, work); }).value_or(Load{work.flops, work.bytes});
  PerDevice<double> ms;
  for (const Device device : {Device::Ane, Device::Cpu})
    ms[device] = estimate(load, rates_of(node, chip), device, chip);
  const auto ratio = chip.gpu_over_cpu.find(is_contraction(node.family()) ? "conv" : node.type());
  ms[Device::Gpu] = ms[Device::Cpu] *
                    (ratio == chip.gpu_over_cpu.end() ? chip.usual_gpu_over_cpu : ratio->second);
  return ms;
}

}  // namespace modelwhy::coreml
