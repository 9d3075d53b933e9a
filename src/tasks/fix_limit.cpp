#include "tasks/fix_limit.h"

#include <algorithm>
#include <map>

#include "base/progress.h"
#include "base/text.h"
#include "device/measure.h"
#include "size/memory.h"

namespace modelwhy {
namespace {

std::string bytes_text(int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

// The runner calls one method of a program, so the tables that others' calls leave are predicted.
int64_t measured_peak(const Model& model, const std::vector<Timeable>& methods,
                      MethodFile Timeable::*side) {
  const Progress progress("Measuring memory");
  std::map<std::string, int64_t> tables;
  for (const Graph& method : model.methods) {
    if (!method.ops.empty())
      tables[method.name] = size::memory_of_method(model, method, nullptr).table_bytes;
  }
  int64_t peak = 0;
  for (const Timeable& method : methods) {
    if (!tables.contains(method.method)) continue;
    MethodFile program = method.*side;
    int64_t others = 0;
    for (const auto& [name, bytes] : tables) {
      if (name == method.method) continue;
      program.other_methods.push_back(name);
      others += bytes;
    }
    peak = std::max(
        peak, others + measure_memory(program, method.largest_inputs, method.run).added_bytes);
  }
  return peak;
}

// "packed weights 47 MB, planned arenas 3.1 MB"
std::string largest_parts(const Model& model, const MemoryFit& fit) {
  constexpr int64_t kLeastShare = 20;  // one part in so many
  std::multimap<int64_t, std::string, std::greater<>> by_size = {
      {fit.caller_bytes, "room for the caller"}};
  for (const size::MemoryPart& part : size::parts_of_all_methods(model))
    by_size.emplace(part.bytes, part.name);
  std::vector<std::string> parts;
  for (const auto& [bytes, name] : by_size) {
    if (parts.empty() || bytes >= fit.peak_bytes / kLeastShare)
      parts.push_back(fmt::format("{} {}", name, bytes_text(bytes)));
  }
  return join(parts, ", ");
}

std::string what_else_helps(const Model& model, const MemoryFit& fit) {
  std::vector<std::string> means;
  if (static_cast<int64_t>(model.file_bytes) > fit.peak_bytes / 2)
    means.emplace_back("--allow int8 or int4");
  for (const Graph& method : model.methods) {
    if (std::ranges::any_of(method.inputs, [&](ValueId input) { return method[input].dynamic; })) {
      means.emplace_back("--max-shape");
      break;
    }
  }
  for (const Graph& method : model.methods) {
    if (size::memory_of_method(model, method, nullptr).state_bytes > fit.peak_bytes / 10) {
      means.emplace_back("--max-context");
      break;
    }
  }
  return means.empty() ? "" : fmt::format("; see {}", join(means, ", and "));
}

}  // namespace

MemoryFit memory_fit_of(const Model& model, const std::vector<Timeable>& methods,
                        MethodFile Timeable::*side, int64_t limit_bytes) {
  const int64_t caller_bytes = size::caller_bytes(model);
  const bool runs =
      methods.size() == model.methods.size() && std::ranges::all_of(methods, &Timeable::is_whole);
  const int64_t peak =
      runs ? measured_peak(model, methods, side) : size::peak_of_all_methods(model);
  return {limit_bytes, peak + caller_bytes, caller_bytes,
          runs ? Basis::Measured : Basis::Predicted};
}

void refuse_for_memory(const std::string& path, const Model& least, const MemoryFit& fit) {
  throw DoesNotFit(
      fmt::format("{}: does not fit in {}, so nothing was written. The least is {}, as {}: {}{}",
                  path, bytes_text(fit.limit_bytes), bytes_text(fit.peak_bytes), name_of(fit.basis),
                  largest_parts(least, fit), what_else_helps(least, fit)));
}

}  // namespace modelwhy
