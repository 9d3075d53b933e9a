#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/coreml/device.h"

// What is known of how Core ML plans for one chip. The figures are in m4-limits.json, which is
// written by hand, and m4-rates.json, which benchmarks/placement_fit.py writes.
namespace modelwhy::coreml {

struct AneLimits {
  int64_t axis = 0;
  int64_t width = 0;  // of the last axis
  int64_t rank = 0;
  int64_t conv_width = 0;
  int64_t conv_height = 0;
  int64_t conv_square = 0;
  int64_t max_pool_width = 0;
  int64_t max_pool_other_width = 0;
  int64_t network_avg_pool = 0;
  int64_t matmul_inner = 0;
};

// The planner's fixed charges, in milliseconds.
struct Charges {
  double launch = 0;  // each time the Neural Engine or the GPU takes over
  double change = 0;  // each change of device
  double finish = 0;  // if the last op is not on the CPU
};

// Per millisecond. Most ops take as long as the slower of the two allows.
struct Roofline {
  double flops = 1;
  double bytes = 1;
};

// The rates of an op type that the planner does not cost by the roofline.
struct Rates {
  enum class Measure : uint8_t { Flops, InputElements };
  enum class Key : uint8_t { None, Intensity, OutputElements };
  struct Point {
    double key = 1;
    PerDevice<std::optional<double>> per_ms;
  };

  Measure measure = Measure::Flops;
  Key key = Key::None;
  std::vector<Point> points;  // the nearest to an op's key applies
};

struct Chip {
  std::string name;
  std::string remark;  // how far its figures can be trusted, unless it is the M4
  AneLimits limits;
  bool refuses_fp32_casts = false;
  Charges charges;

  std::set<std::string> seen;  // op types of which a plan was recorded
  PerDevice<std::set<std::string>> refused;
  PerDevice<Roofline> roofline;
  std::map<std::string, Rates> rates;
  double usual_gpu_over_cpu = 1;
  std::map<std::string, double> gpu_over_cpu;
};

// As --target takes them.
std::vector<std::string> chip_names();

// `rates_path` names a file that replaces m4-rates.json, or is empty. An empty `target` is the M4.
Chip load_chip(const std::string& rates_path, const std::string& target = "");

}  // namespace modelwhy::coreml
