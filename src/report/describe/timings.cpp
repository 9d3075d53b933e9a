#include "report/describe/timings.h"

#include <fmt/format.h>

#include "base/text.h"
#include "profile/device_report.h"
#include "report/describe/subject.h"

namespace modelwhy {
namespace {

Figures figures_of(const Measurement& measured) {
  Figures figures{origin_of(measured)};
  const auto add = [&](const std::string& name, double ms, const std::string& remark = "") {
    figures.items.push_back({name, {format_ms(ms)}, word_for(Basis::Measured), remark});
  };
  if (measured.load_ms)
    add("load", *measured.load_ms, measured.loads > 1 ? count_of(measured.loads, "method") : "");
  if (measured.first_call_ms) add("first call", *measured.first_call_ms);
  const bool is_only_call = measured.tally && measured.tally->calls == 1;
  if (is_only_call && measured.first_call_ms) return figures;
  const bool is_counted = measured.tally && measured.calls > 1;
  add(measured.first_call_ms ? "later calls" : "calls", measured.call_ms.median,
      is_counted ? fmt::format("median of {}", measured.calls) : "");
  return figures;
}

// A terminal has these in its sentences.
Figures tiles_of(const Overview& overview, const OpTable& ops, bool is_timed) {
  Figures tiles;
  if (!is_timed && ops.has_times())
    tiles.items.push_back(
        {ops.planning ? "all ops" : "call", {format_ms(ops.total_ms)}, word_for(ops.basis)});
  tiles.items.push_back({"ops", {std::to_string(ops.rows.size())}});
  if (ops.planning)
    tiles.items.push_back(
        {"device switches", {std::to_string(ops.planning->switches.size())}, word_for(ops.basis)});
  tiles.items.push_back({"file", {format_bytes(static_cast<double>(overview.file_bytes))}});
  return tiles;
}

}  // namespace

std::string shapes_of(const OpRow& row) {
  const auto abridged = [](Lines types) {
    constexpr size_t kMost = 2;
    if (types.size() > kMost) {
      types.resize(kMost);
      types.emplace_back("..");
    }
    return join(types, ", ");
  };
  if (row.outputs.empty()) return abridged(row.inputs);
  return fmt::format("{}{}-> {}", abridged(row.inputs), row.inputs.empty() ? "" : " ",
                     abridged(row.outputs));
}

std::string format_times(double ratio) {
  return fmt::format("{:.{}f}x", ratio, ratio < 10 ? 1 : 0);
}

Table groups_table(const OpTable& ops, const std::string& by, size_t most) {
  const bool has_work = ops.has_work();
  const bool has_shares = ops.has_shares();
  const std::string name = by == "repeat" ? "all instances" : by;
  Table table{
      .title = fmt::format("{} by {}", has_shares ? "Time" : "Ops", name),
      .header = {name, "ops", ops.planning ? "estimate" : "time", "share", "flops", "bytes"},
      .alignment = "lrrrrr",
      .basis = word_for(ops.basis),
      .key = by};
  std::vector<OpGroup> groups = group_ops(ops, by);
  if (groups.size() > most) {
    OpGroup others{fmt::format("({} more)", groups.size() - most + 1)};
    for (; groups.size() >= most; groups.pop_back()) others += groups.back();
    groups.push_back(others);
  }
  for (const OpGroup& group : groups) {
    table.rows.push_back(
        {group.name, std::to_string(group.count), ops.has_times() ? format_ms(group.time_ms) : "",
         has_shares ? format_share(group.share) : "", has_work ? format_count(group.flops) : "",
         has_work ? format_bytes(group.bytes) : ""});
    table.bars.push_back({has_shares ? group.share : static_cast<double>(group.count)});
  }
  for (const OpGroup& rest : rest_groups(ops)) {
    table.rows.push_back({rest.name, "", format_ms(rest.time_ms), format_share(rest.share)});
    table.bars.push_back({rest.share});
  }
  return table;
}

std::string costliest_type_in(const OpTable& ops) {
  if (!ops.has_shares()) return count_of(ops.rows.size(), "op") + ".";
  const OpGroup first = group_ops(ops, "type")[0];
  return fmt::format("{}. {} of each call goes to {} ({}).", count_of(ops.rows.size(), "op"),
                     format_share(first.share), count_of(first.count, first.name + " op"),
                     name_of(ops.basis));
}

std::string origin_of(const Measurement& measured) {
  Lines parts = {measured.recorded_in.empty() ? "Measured " + on_machine(measured.machine)
                                              : "Recorded in " + measured.recorded_in};
  if (!measured.runner.empty()) parts.push_back(measured.runner);
  if (measured.threads > 0) parts.push_back(count_of(measured.threads, "thread"));
  return join(parts, ", ");
}

void add_method(Description& description, const Overview& overview, const OpTable& ops,
                const Measurement* measured) {
  Blocks& sources = description.sources;
  description.sides = {{&overview, &ops}};
  if (measured != nullptr) sources.add(figures_of(*measured));
  if (ops.planning) {
    add_planning(sources, overview, ops);
  } else if (measured == nullptr) {
    sources.say("Not run: times are predicted from the graph, and good only for ranking.");
  }
  const bool is_timed =
      measured != nullptr || (overview.device_times && overview.device_times->call_ms);
  sources.add(tiles_of(overview, ops, is_timed), kInFiles);
}

void add_totals(Blocks& blocks, const OpTable& ops, size_t most, Forms forms) {
  for (const char* by : {"device", "type"}) blocks.add(groups_table(ops, by, most), forms);
}

void add_roofline(Blocks& blocks, const Measurement& measured, const Roofline& roofline) {
  constexpr double kNormal = 3;  // healthy benchmark models are within this of their limit
  constexpr double kTrifleMs = 0.01;
  if (!measured.limits || roofline.least_ms < kTrifleMs) return;
  const PeakRates& limits = *measured.limits;
  const double call_ms = measured.call_ms.median;
  const double distance = call_ms / roofline.least_ms;
  const std::string rate =
      roofline.is_memory_bound
          ? fmt::format("reading {} of weights at {}/s", format_bytes(roofline.weight_bytes),
                        format_bytes(limits.memory_bytes))
          : fmt::format("{} flops at {} a second{}", format_count(roofline.flops),
                        format_count(limits.flops),
                        limits.int8_ops > 0
                            ? fmt::format(", or {} in int8", format_count(limits.int8_ops))
                            : "");
  const std::string sentence = fmt::format(
      "At best, {} machine needs {} for a call ({}). It takes {} that, which is {}.",
      measured.is_of_this_machine() ? "this" : "that", format_ms(roofline.least_ms), rate,
      format_times(distance), distance <= kNormal ? "normal" : "far from the limit");
  blocks.add(Paragraph{.text = sentence, .is_apart = true}, kInText);
  blocks.add(
      Table{.title = "Distance from the machine's limit",
            .rows = {{"a call", format_ms(call_ms), word_for(Basis::Measured)},
                     {"the limit", format_ms(roofline.least_ms), word_for(Basis::Predicted)}},
            .alignment = "lrl",
            .caption = sentence,
            .bars = {{call_ms}, {roofline.least_ms}}},
      kInFiles);
}

void add_wall(Blocks& blocks, const Wall& wall, Basis basis) {
  Table table{
      .title = "Your " + format_ms(wall.wall_ms), .alignment = "lrr", .basis = word_for(basis)};
  const auto add = [&](const std::string& name, double ms) {
    table.rows.push_back({name, format_ms(ms), format_share(ms / wall.wall_ms)});
    table.bars.push_back({ms});
  };
  add("load", wall.load_ms);
  for (const WallCalls& part : wall.methods) {
    add(fmt::format("{}{}{} ({})", count_of(part.calls, "call"), part.method.empty() ? "" : " of ",
                    part.method, name_of(wall.count)),
        part.total_ms);
  }
  add("outside the model", wall.outside_ms);
  blocks.say(wall.sentence, Tone::Strong);
  blocks.add(std::move(table), kInFiles);
}

}  // namespace modelwhy
