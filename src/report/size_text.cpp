#include <fmt/ranges.h>

#include <cmath>

#include "base/text.h"
#include "report/size_report.h"
#include "report/whole_words.h"

namespace modelwhy {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kMostSizeRows = 5;

template <typename Count>
std::string bytes_text(Count count) {
  const auto bytes = static_cast<double>(count);
  return (bytes < 0 ? "-" : "") + format_bytes(std::abs(bytes));
}

// Generated names differ at their ends.
std::string abridged(const std::string& name) {
  constexpr size_t kLongest = 48;
  return name.size() <= kLongest ? name : ".." + name.substr(name.size() - kLongest + 2);
}

void write_file_account(Page& page, const size::FileAccount& file) {
  Rows parts;
  for (const size::Part& part : file.parts) {
    parts.push_back(
        {part.name, bytes_text(part.bytes),
         format_share(static_cast<double>(part.bytes) / static_cast<double>(file.bytes))});
  }
  page.blank();
  page.table({"on disk", "bytes", "share"}, parts, "lrr");

  Rows weights;
  uint64_t rest = 0;
  for (const size::Weight& weight : file.weights) {
    if (weights.size() == kMostSizeRows) {
      rest += weight.data.size();
      continue;
    }
    const std::string shape =
        weight.shape.empty() ? "" : fmt::format("[{}]", fmt::join(weight.shape, ","));
    weights.push_back(
        {abridged(weight.name), weight.dtype + shape, bytes_text(weight.data.size()),
         weight.copies.empty() ? "" : fmt::format("{} times", weight.copies.size() + 1)});
  }
  if (weights.empty()) return;
  if (rest > 0)
    weights.push_back(
        {fmt::format("({} more)", file.weights.size() - kMostSizeRows), "", bytes_text(rest)});
  page.blank();
  page.table({"largest weights", "type", "bytes", "stored"}, weights, "llrl");
}

void write_memory(Page& page, const size::Memory& memory) {
  Rows rows;
  for (const auto& [name, bytes, basis] : memory.parts)
    rows.push_back({name, bytes_text(bytes), std::string(name_of(basis))});
  if (const auto& measured = memory.measured) {
    const int64_t rest = measured->peak_bytes - measured->runtime_bytes - memory.total_bytes();
    rows.push_back({"the runtime itself", bytes_text(measured->runtime_bytes), "measured"});
    rows.push_back({"(not explained)", bytes_text(rest)});
    rows.push_back({"peak on this machine", bytes_text(measured->peak_bytes), "measured"});
  } else {
    rows.push_back({"total", bytes_text(memory.total_bytes()), "predicted"});
  }
  page.blank();
  page.table({"in memory", "bytes", "basis"}, rows, "lrl");
  constexpr double kNotableSaving = 0.05;
  if (static_cast<double>(memory.packed_bytes - memory.packed_once_bytes) >
      kNotableSaving * static_cast<double>(memory.packed_bytes)) {
    page.paragraph(fmt::format("With XNNPACK's weight cache, packed weights would take {}.",
                               bytes_text(memory.packed_once_bytes)));
  }
  for (const std::string& remark : memory.remarks) page.paragraph(remark, Page::Style::Faint);
}

void write_peak(Page& page, const size::Memory& memory) {
  if (!memory.peak_op || memory.peak_tensors.empty()) return;
  page.blank();
  page.paragraph(fmt::format(
      "Live tensors peak at {}{}, at #{} {}.{}", bytes_text(memory.live_peak_bytes),
      memory.planned_bytes ? fmt::format(" of the {} planned", bytes_text(*memory.planned_bytes))
                           : "",
      *memory.peak_op, memory.live[*memory.peak_op].type,
      memory.state_bytes > 0 ? fmt::format(" State is {} of that.", bytes_text(memory.state_bytes))
                             : ""));
  Rows rows;
  int64_t rest = 0;
  for (const auto& [type, source, name, bytes] : memory.peak_tensors) {
    if (rows.size() < kMostSizeRows) {
      rows.push_back({source, type, bytes_text(bytes), name});
    } else {
      rest += bytes;
    }
  }
  if (rest > 0) {
    rows.push_back({fmt::format("({} more)", memory.peak_tensors.size() - kMostSizeRows), "",
                    bytes_text(rest)});
  }
  page.table({"from", "type", "bytes", "name"}, rows, "llrl");
}

}  // namespace

Digest::Table memory_table(const std::vector<MethodMemory>& methods) {
  Rows rows;
  for (const auto& [overview, memory, not_run] : methods) {
    const auto& measured = memory.measured;
    rows.push_back({overview.method, bytes_text(memory.total_bytes()),
                    measured ? bytes_text(measured->peak_bytes - measured->runtime_bytes) : "",
                    memory.parts.empty() ? "" : memory.parts[0].name});
  }
  return {"Memory of each method",
          {"memory of", "predicted", "measured", "largest part"},
          rows,
          "lrrl"};
}

WholeFile whole_file_of(const std::vector<MethodMemory>& methods) {
  const OpTable no_times;
  std::vector<MethodView> views;
  views.reserve(methods.size());
  for (const MethodMemory& method : methods) views.push_back({&method.overview, &no_times});
  WholeFile file;
  rank_methods(views, file);
  return file;
}

void write_size(Page& page, const SizeAccount& account) {
  const bool has_several = account.methods.size() > 1;
  const WholeFile file = whole_file_of(account.methods);
  if (has_several) {
    write_file_header(page, file);
  } else {
    write_overview(page, account.overview);
  }
  page.blank();
  page.paragraph(account.summary, Page::Style::Strong);
  if (has_several) {
    const Digest::Table table = memory_table(account.methods);
    page.blank();
    page.table(table.header, table.rows, table.alignment);
  }
  write_file_account(page, account.file);
  for (const MethodMemory& method : account.methods) {
    if (has_several) write_method_header(page, method.overview, file);
    write_memory(page, method.memory);
    write_peak(page, method.memory);
  }
}

}  // namespace modelwhy
