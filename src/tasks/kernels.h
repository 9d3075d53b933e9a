#pragma once

#include <set>
#include <string>
#include <vector>

namespace modelwhy {

// Where an operator's kernel comes from. Optimized is for those that have no portable kernel.
enum class Library { Prim, Portable, Optimized, Quantized, Llm, Custom };

std::string_view name_of(Library library);

struct NeededKernel {
  std::string name;  // "aten::add.out"
  Library library = Library::Portable;
  bool has_faster_version = false;  // in the optimized library
  std::set<std::string> dtypes;     // of its tensors
  size_t calls = 0;
};

// What a runtime must link to load every method of some .pte files.
struct KernelNeeds {
  std::vector<std::string> paths;
  std::vector<NeededKernel> kernels;  // by name
  std::set<std::string> backends;
  size_t delegate_calls = 0;

  std::vector<std::string> selected;     // the operators that a selective build must list
  std::vector<std::string> cmake_flags;  // for ExecuTorch's own build
  std::string cmake_code;                // for an app that generates its own kernel library
  std::vector<std::string> notes;
};

KernelNeeds kernel_needs(const std::vector<std::string>& paths);

}  // namespace modelwhy
