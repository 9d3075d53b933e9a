#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace modelwhy {

struct Frame {
  std::string symbol;   // empty if the profiler found none
  std::string library;  // a file name without its folder; empty if it is not known
  bool in_os = false;   // in the operating system's kernel
  bool is_inlined = false;

  bool operator<(const Frame& other) const;

  // The symbol, or "[libfoo.so]", or "[unknown]".
  std::string name() const;
  // The same without return type, template arguments and parameters.
  std::string short_name() const;
  // As py-spy writes it: "forward (model.py:12)".
  bool is_python() const;
};

// Stands for the frames that a flame graph left out at its root.
constexpr std::string_view kNotDrawn = "(not drawn)";

// Reads a frame as folded stacks and flame graphs spell it, and writes it so.
Frame frame_spelled(std::string_view text);
std::string spelling_of(const Frame& frame);

using FrameId = uint32_t;

struct Stack {
  std::vector<FrameId> frames;  // outermost first; never empty
  double weight = 0;
};

// What a sampling profiler saw: each distinct call stack, and how often.
struct Stacks {
  std::string path;
  std::string format;  // "folded stacks", "perf script" or "flame graph"
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
  double total = 0;                   // of the weights; above 0 once a file is read
  std::string unit = "samples";       // of the weights
  std::optional<double> ms_per_unit;  // processor time, where the file gives it
  std::vector<std::string> warnings;  // what could not be read, without the path

  std::optional<double> ms_of(double weight) const;
};

// Collects stacks, and adds up equal ones.
class StacksBuilder {
 public:
  FrameId id_of(const Frame& frame);
  void add(const std::vector<FrameId>& frames, double weight);
  // In the order of their frames, so that the order of a file's lines does not matter.
  Stacks finish() const;

 private:
  std::map<Frame, FrameId> ids_;
  std::map<std::vector<FrameId>, double> weights_;
};

}  // namespace modelwhy
