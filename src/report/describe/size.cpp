#include <fmt/ranges.h>

#include <cmath>

#include "base/text.h"
#include "report/describe/describe.h"
#include "report/describe/subject.h"

namespace modelwhy {
namespace {

constexpr size_t kMostSizeRows = 5;

template <typename Count>
std::string bytes_text(Count count) {
  const auto bytes = static_cast<double>(count);
  return (bytes < 0 ? "-" : "") + format_bytes(std::abs(bytes));
}

// Generated names differ at their ends.
std::string end_of_name(const std::string& name) {
  constexpr size_t kLongest = 48;
  return name.size() <= kLongest ? name : ".." + name.substr(name.size() - kLongest + 2);
}

Table table_of_parts(const size::FileAccount& file) {
  Table table{.title = "On disk", .header = {"on disk", "bytes", "share"}, .alignment = "lrr"};
  for (const size::Part& part : file.parts) {
    const auto bytes = static_cast<double>(part.bytes);
    table.rows.push_back(
        {part.name, bytes_text(bytes), format_share(bytes / static_cast<double>(file.bytes))});
    table.bars.push_back({bytes});
  }
  return table;
}

Table table_of_weights(const size::FileAccount& file) {
  Table table{.title = "Largest weights",
              .header = {"largest weights", "type", "bytes", "stored"},
              .alignment = "llrl"};
  uint64_t rest = 0;
  for (const size::Weight& weight : file.weights) {
    if (table.rows.size() == kMostSizeRows) {
      rest += weight.data.size();
      continue;
    }
    const std::string shape =
        weight.shape.empty() ? "" : fmt::format("[{}]", fmt::join(weight.shape, ","));
    table.rows.push_back(
        {end_of_name(weight.name), weight.dtype + shape, bytes_text(weight.data.size()),
         weight.copies.empty() ? "" : fmt::format("{} times", weight.copies.size() + 1)});
  }
  if (rest > 0)
    table.rows.push_back(
        {fmt::format("({} more)", file.weights.size() - kMostSizeRows), "", bytes_text(rest)});
  return table;
}

Table table_of_memory(const size::Memory& memory) {
  Table table{.title = "In memory", .header = {"in memory", "bytes", "basis"}, .alignment = "lrl"};
  const auto add = [&](const std::string& name, int64_t bytes, const std::string& basis) {
    table.rows.push_back({name, bytes_text(bytes), basis});
    table.bars.push_back({static_cast<double>(bytes)});
  };
  for (const auto& [name, bytes, basis, is_shared] : memory.parts)
    add(name, bytes, word_for(basis));
  if (const auto& measured = memory.measured) {
    add("the runtime itself", measured->runtime_bytes, word_for(Basis::Measured));
    add("(not explained)", measured->peak_bytes - measured->runtime_bytes - memory.total_bytes(),
        "");
    add(measured->is_of_device ? "peak on the device" : "peak on this machine",
        measured->peak_bytes, word_for(Basis::Measured));
  } else {
    add("total", memory.total_bytes(), word_for(Basis::Predicted));
  }
  Lines remarks = memory.remarks;
  constexpr double kNotableSaving = 0.05;
  if (static_cast<double>(memory.packed_bytes - memory.packed_once_bytes) >
      kNotableSaving * static_cast<double>(memory.packed_bytes)) {
    remarks.insert(remarks.begin(),
                   fmt::format("With XNNPACK's weight cache, packed weights would take {}.",
                               bytes_text(memory.packed_once_bytes)));
  }
  table.caption = join(remarks, " ");
  return table;
}

Table table_of_peak(const size::Memory& memory) {
  if (!memory.peak_op || memory.peak_tensors.empty()) return {};
  Table table{.header = {"from", "type", "bytes", "name"}, .alignment = "llrl"};
  table.lead = fmt::format(
      "Live tensors peak at {}{}, at #{} {}.{}", bytes_text(memory.live_peak_bytes),
      memory.planned_bytes ? fmt::format(" of the {} planned", bytes_text(*memory.planned_bytes))
                           : "",
      *memory.peak_op, memory.live[*memory.peak_op].type,
      memory.state_bytes > 0 ? fmt::format(" State is {} of that.", bytes_text(memory.state_bytes))
                             : "");
  int64_t rest = 0;
  for (const auto& [type, source, name, bytes] : memory.peak_tensors) {
    if (table.rows.size() < kMostSizeRows) {
      table.rows.push_back({source, type, bytes_text(bytes), name});
    } else {
      rest += bytes;
    }
  }
  if (rest > 0) {
    table.rows.push_back({fmt::format("({} more)", memory.peak_tensors.size() - kMostSizeRows), "",
                          bytes_text(rest)});
  }
  return table;
}

std::string added_by_run(const size::Memory& memory) {
  const auto& measured = memory.measured;
  return measured ? bytes_text(measured->peak_bytes - measured->runtime_bytes) : "";
}

void add_memory(Description& part, const MethodMemory& method, const size::FileAccount& file) {
  const size::Memory& memory = method.memory;
  Figures tiles{
      .items = {{"file", {bytes_text(file.bytes)}},
                {"memory", {bytes_text(memory.total_bytes())}, word_for(Basis::Predicted)}}};
  if (memory.measured)
    tiles.items.push_back({"memory", {added_by_run(memory)}, word_for(Basis::Measured)});
  part.sources.add(std::move(tiles), kInFiles);
  part.body.add(table_of_memory(memory));
  part.body.add(table_of_peak(memory));
  part.sides = {{.overview = &method.overview, .file = &file, .memory = &memory}};
}

Table table_of_methods_memory(const std::vector<MethodMemory>& methods) {
  Table table{.title = "Memory of each method",
              .header = {"memory of", "predicted", "measured", "largest part"},
              .alignment = "lrrl"};
  for (const auto& [overview, memory, not_run] : methods) {
    table.rows.push_back({overview.method, bytes_text(memory.total_bytes()), added_by_run(memory),
                          memory.parts.empty() ? "" : memory.parts[0].name});
  }
  return table;
}

// What the methods' headers have in common.
WholeFile whole_file_of(const std::vector<MethodMemory>& methods) {
  const OpTable no_times;
  std::vector<MethodView> views;
  views.reserve(methods.size());
  for (const MethodMemory& method : methods) views.push_back({&method.overview, &no_times});
  WholeFile file;
  rank_methods(views, file);
  return file;
}

}  // namespace

Description describe(const SizeAccount& account) {
  Description description{.title = file_name_of(account.overview.path)};
  description.verdict.text = account.summary;
  const std::vector<MethodMemory>& methods = account.methods;
  if (methods.size() > 1) description.body.add(table_of_methods_memory(methods));
  description.body.add(table_of_parts(account.file));
  description.body.add(table_of_weights(account.file));
  if (methods.size() == 1) {
    add_overview(description.sources, account.overview);
    add_memory(description, methods[0], account.file);
    return description;
  }
  const WholeFile file = whole_file_of(methods);
  add_file_overview(description.sources, file.overview, methods.size());
  for (const MethodMemory& method : methods)
    add_memory(description.parts.emplace_back(part_for(method.overview, file)), method,
               account.file);
  return description;
}

}  // namespace modelwhy
