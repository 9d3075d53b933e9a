#pragma once

#include <string>
#include <vector>

namespace modelwhy {

// XNNPACK's rates on one kind of processor. The files in this folder have these fields, for two
// threads, and a user's own table has the same.
struct Target {
  std::string name;
  std::string source;  // where its figures come from

  double matmul_gflops = 0;       // also of a 1x1 convolution
  double convolution_gflops = 0;  // of any other, whose kernel reads through pointers
  double depthwise_gflops = 0;
  double int8_speedup = 0;
  double channel_tile = 0;  // how many output channels a kernel computes at once
  double cache_gb_per_s = 0;
  double memory_gb_per_s = 0;
  double cache_mb = 0;         // weights beyond this come from memory on every call
  double node_us = 0;          // to start a node on all threads
  double kernel_slowdown = 0;  // of ExecuTorch's own kernels, against a Zen 5
};

std::vector<std::string> target_names();
// Empty gives the one that predictions are for by default. Any other word is the path of a table.
Target load_target(const std::string& name_or_path);
const Target& default_target();

// By their names in a table, with three digits, and within the range that a table may hold.
std::vector<std::pair<std::string, double>> rates_of(const Target& target);
// What load_target reads.
std::string target_text(const Target& target);

}  // namespace modelwhy
