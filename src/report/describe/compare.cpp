#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "report/describe/compare_words.h"
#include "report/describe/describe.h"
#include "report/describe/findings.h"
#include "report/describe/generation.h"
#include "report/describe/outputs.h"
#include "report/describe/ratios.h"
#include "report/describe/subject.h"
#include "report/describe/timings.h"

namespace modelwhy {
namespace {

std::string change_cell(const std::string& before, const std::string& after) {
  return before == after ? before : before + " -> " + after;
}

// Joins the rows past the first `most`, which have a `before` and an `after`.
template <typename Row>
void shorten(std::vector<Row>& rows, size_t most) {
  if (rows.size() <= most) return;
  Row others{fmt::format("({} more)", rows.size() - most + 1)};
  for (; rows.size() >= most; rows.pop_back()) {
    others.before += rows.back().before;
    others.after += rows.back().after;
    if constexpr (requires { others.same; }) others.same += rows.back().same;
  }
  rows.push_back(others);
}

Table table_of_changed_work(std::vector<OpChange> changes, const SideLabels& sides) {
  shorten(changes, kMostTableRows);
  const auto types = [](const OpGroup& group) {
    const size_t second = group.name.find('+');
    return group.name.empty() ? ""
                              : fmt::format("{} {}{}", group.count, group.name.substr(0, second),
                                            second == std::string::npos ? "" : " etc.");
  };
  Table table{.title = "Time by kind of work",
              .header = {"ops", sides[0], sides[1], "change", "in " + sides[0], "in " + sides[1]},
              .alignment = "lrrrll",
              .basis = word_for(Basis::Measured)};
  for (const auto& [name, a, b] : changes) {
    const double gain = a.time_ms - b.time_ms;
    table.rows.push_back({name, format_ms(a.time_ms), format_ms(b.time_ms),
                          (gain > 0 ? "-" : "+") + format_ms(std::abs(gain)), types(a), types(b)});
    table.bars.push_back({a.time_ms, b.time_ms});
  }
  return table;
}

Table table_of_counts(const std::string& key, std::vector<ComparisonRow> rows,
                      const Comparison& comparison, const SideLabels& sides) {
  const OpTable& before = comparison.before.ops;
  const OpTable& after = comparison.after.ops;
  const bool is_timed = before.basis == Basis::Measured && after.basis == Basis::Measured;
  const bool has_work = before.has_work() && after.has_work();
  const bool is_by_type = key == "type";
  Table table{
      .title = fmt::format("{} by {}", is_timed ? "Time" : "Ops", key),
      .header = {key, sides[0], sides[1], is_by_type ? "same" : "share", "time", "flops", "bytes"},
      .alignment = "lrrrrrr",
      .basis = is_timed ? word_for(Basis::Measured) : "",
      .key = key};
  shorten(rows, kMostTableRows);
  if (is_by_type) rows.push_back(comparison.total);
  for (const auto& [name, a, b, same] : rows) {
    table.rows.push_back(
        {name, std::to_string(a.count), std::to_string(b.count),
         is_by_type ? std::to_string(same)
                    : change_cell(format_share(a.share), format_share(b.share)),
         is_timed ? change_cell(format_ms(a.time_ms), format_ms(b.time_ms)) : "",
         has_work ? change_cell(format_count(a.flops), format_count(b.flops)) : "",
         has_work ? change_cell(format_bytes(a.bytes), format_bytes(b.bytes)) : ""});
    table.bars.push_back(
        is_timed ? std::vector{a.time_ms, b.time_ms}
                 : std::vector{static_cast<double>(a.count), static_cast<double>(b.count)});
  }
  if (is_by_type) table.bars.back().clear();
  return table;
}

void add_changed_findings(Blocks& blocks, const Comparison& comparison, const SideWords& words) {
  const auto add = [&](const Finding& finding, size_t side, Lines tags, Forms forms) {
    Card card = card_of(finding, (side == 0 ? comparison.before : comparison.after).ops);
    card.side = side;
    card.tags = std::move(tags);
    card.is_brief = true;
    if (side == 0) card.remarks.clear();
    blocks.add(std::move(card), static_cast<Forms>(forms & words.forms));
  };
  for (const Finding& finding : comparison.lost) add(finding, 0, {words.lost}, kEverywhere);
  for (const Finding& finding : comparison.gained) add(finding, 1, {words.gained}, kEverywhere);
  Lines kept;
  for (const Finding& finding : comparison.kept) {
    const std::vector<Finding>& earlier = comparison.before.findings;
    const auto old = std::ranges::find(earlier, finding.id, &Finding::id);
    Lines tags = {words.kept};
    if (old != earlier.end() && old->severity != finding.severity)
      tags.push_back(fmt::format("was {}", name_of(old->severity)));
    add(finding, 1, tags, kInFiles);
    kept.push_back(finding.id);
  }
  if (!kept.empty())
    blocks.add(Paragraph{"In both: " + join(kept, ", "), Tone::Plain, true},
               static_cast<Forms>(kInText & words.forms));
}

Figures tiles_of_pair(const TimeChange& change, const Overview& a, const Overview& b,
                      const std::string& time) {
  Figures tiles;
  if (change.interval) {
    const auto [before, after] = compared_times(change);
    tiles.items.push_back({time, {before, after}, word_for(change.basis)});
  } else if (change.ratio) {
    tiles.items.push_back(
        {time, {"1.00x", format_factor(*change.ratio) + "x"}, word_for(change.basis)});
  }
  tiles.items.push_back({"file", bytes_before_and_after(a.file_bytes, b.file_bytes)});
  return tiles;
}

Blocks remarks_on(const FileComparison& files) {
  Blocks blocks;
  if (files.outputs) add_output_change(blocks, *files.outputs);
  for (const std::string& note : notes_on(files)) blocks.say(note);
  return blocks;
}

void add_compared_method(Description& part, const Comparison& comparison, const FileNames& names,
                         const Blocks& of_files) {
  const Explanation& a = comparison.before;
  const Explanation& b = comparison.after;
  for (const Explanation* one : {&a, &b}) {
    if (one->measurement)
      part.sources.add(Paragraph{(one == &a ? "A: " : "B: ") + origin_of(*one->measurement)},
                       kInFiles);
  }
  Figures tiles = tiles_of_pair(comparison, a.overview, b.overview, "call");
  tiles.items.push_back(
      {"ops", {std::to_string(a.ops.rows.size()), std::to_string(b.ops.rows.size())}});
  part.sources.add(std::move(tiles), kInFiles);
  part.verdict.text = call_verdict(comparison, names);
  part.body.say(comparison.summary);
  add_generation(part.body, comparison.generation);
  for (const std::string& note : comparison.notes) part.body.say(note);
  part.body.insert(part.body.end(), of_files.begin(), of_files.end());
  add_both_sides(part, comparison, {{"A", "B"}, "only in A", "only in B", "in both"});
}

}  // namespace

void add_both_sides(Description& part, const Comparison& comparison, const SideWords& words) {
  const Explanation& a = comparison.before;
  const Explanation& b = comparison.after;
  const SideLabels& labels = words.labels;
  part.sides = {{.overview = &a.overview, .ops = &a.ops, .label = labels[0]},
                {.overview = &b.overview, .ops = &b.ops, .label = labels[1]}};
  part.has_one_scale = comparison.ratio && a.ops.basis == b.ops.basis;
  Blocks& body = part.body;
  if (comparison.basis == Basis::Measured && !comparison.ops.empty())
    body.add(table_of_changed_work(comparison.ops, labels), words.forms);
  body.add(table_of_counts("type", comparison.types, comparison, labels), words.forms);
  body.add(table_of_counts("device", comparison.devices, comparison, labels), words.forms);
  add_changed_findings(body, comparison, words);
}

Description describe(const FileComparison& files) {
  const FileNames names = names_of_files(files.before.path, files.after.path);
  Description description{.title = names[0] + " against " + names[1]};
  Blocks& sources = description.sources;
  if (files.methods.size() == 1) {
    add_overview(sources, files.methods[0].before.overview, "A: ");
    add_overview(sources, files.methods[0].after.overview, "B: ");
    add_compared_method(description, files.methods[0], names, remarks_on(files));
    return description;
  }
  add_file_overview(sources, files.before, files.methods.size() + files.only_before.size(), "A: ");
  add_file_overview(sources, files.after, files.methods.size() + files.only_after.size(), "B: ");
  sources.add(tiles_of_pair(files.total, files.before, files.after, "all calls"), kInFiles);
  description.verdict.text = files_verdict(files, names);
  description.body = remarks_on(files);
  description.body.add(compared_methods(files));
  for (const Comparison& method : files.methods) {
    const Overview& a = method.before.overview;
    const Overview& b = method.after.overview;
    Description& part = description.parts.emplace_back(
        Description{.title = b.method, .heading = b.signature, .calls = files.calls_of(method)});
    if (a.signature != b.signature) part.sources.say("In A: " + a.signature, Tone::Faint);
    add_remarks(part.sources, own_part(a, files.before), "A: ");
    add_remarks(part.sources, own_part(b, files.after), "B: ");
    add_compared_method(part, method, names, {});
  }
  return description;
}

}  // namespace modelwhy
