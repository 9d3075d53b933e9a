#include "report/html/side_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "report/flame/flame.h"
#include "tasks/anatomy.h"
#include "tasks/stacks.h"

namespace modelwhy {
namespace {

// Rows are stored by column, and each text once, which keeps an op to about a hundred bytes:
//
//   {"texts": ["", "mm"], "words": {"type": [1]}, "numbers": {"ms": [0.25, null]}, "count": 2}
//
// A column whose cells are all equal keeps one.
class Columns {
 public:
  void word(const char* column, const std::string& text) {
    const auto [entry, is_new] = places_.try_emplace(text, places_.size());
    if (is_new) texts_.push_back(text);
    words_[column].push_back(entry->second);
  }
  void number(const char* column, Json value) { numbers_[column].push_back(std::move(value)); }
  void rounded(const char* column, std::optional<double> value) {
    if (!value) return number(column, {});
    const double near = std::strtod(fmt::format("{:.5g}", *value).c_str(), nullptr);
    const bool is_whole = std::abs(near) < 1e15 && near == std::floor(near);
    number(column, is_whole ? Json(static_cast<int64_t>(near)) : Json(near));
  }

  Json finish() && {
    size_t count = 0;
    for (Json* group : {&words_, &numbers_}) {
      for (Json& cells : *group) {
        count = cells.size();
        if (std::adjacent_find(cells.begin(), cells.end(), std::not_equal_to()) == cells.end())
          cells.erase(cells.begin() + 1, cells.end());
      }
    }
    return {{"count", count},
            {"texts", texts_},
            {"words", std::move(words_)},
            {"numbers", std::move(numbers_)}};
  }

 private:
  std::unordered_map<std::string, size_t> places_;
  std::vector<std::string> texts_;
  Json words_ = Json::object();
  Json numbers_ = Json::object();
};

Json rows_of(const OpTable& table, const Anatomy& anatomy) {
  const bool has_shares = table.has_shares();
  Columns columns;
  for (size_t i = 0; i < table.rows.size(); ++i) {
    const OpRow& row = table.rows[i];
    columns.word("type", row.type);
    columns.word("name", row.name);
    columns.word("device", row.device.empty() ? std::string(kUnknownDevice) : row.device);
    columns.word("supported", join(row.supported, ", "));
    columns.word("reason", row.reason);
    columns.word("disagreement", row.disagreement);
    columns.word("inputs", join(row.inputs, ", "));
    columns.word("outputs", join(row.outputs, ", "));
    columns.word("module", row.module);
    columns.word("source", row.source);
    columns.word("layout", row.layout);
    columns.word("basis", std::string(name_of(row.basis)));
    columns.rounded("ms", table.has_times() ? row.time_ms : std::nullopt);
    columns.rounded("share", has_shares ? row.share : std::nullopt);
    columns.rounded("flops", row.has_work ? std::optional(row.flops) : std::nullopt);
    columns.rounded("bytes", row.has_work ? std::optional(row.bytes) : std::nullopt);
    columns.rounded("leastMs", row.least_ms);
    if (!anatomy.sources.empty()) columns.number("sourceRows", anatomy.sources[i]);
    if (anatomy.weights.empty()) continue;
    Json weights = Json::array();
    for (const size::Range& range : anatomy.weights[i])
      weights.push_back({range.offset, range.bytes});
    columns.number("weights", std::move(weights));
  }
  return std::move(columns).finish();
}

// A function takes the place of an op, and its class that of a device.
Json rows_of(const StackProfile& profile) {
  Columns columns;
  for (const Breakdown::HotFrame& frame : profile.breakdown.frames) {
    columns.word("type", label_of(frame));
    columns.word("frame", frame.name);
    columns.word("device", std::string(name_of(frame.activity)));
    columns.word("module", frame.library);
    columns.rounded("ms", profile.ms_of_share(frame.share));
    columns.rounded("share", frame.share);
  }
  return std::move(columns).finish();
}

// As in a plan, or else wherever work passes to another device or another delegate call.
std::vector<size_t> switches_in(const OpTable& table) {
  std::vector<size_t> rows;
  if (table.planning) {
    for (const auto& [last, next] : table.planning->switches) rows.push_back(next);
    return rows;
  }
  for (size_t i = 1; i < table.rows.size(); ++i) {
    const OpRow& last = table.rows[i - 1];
    const OpRow& row = table.rows[i];
    if (row.device != last.device ||
        (row.device != kKernelDevice && row.instruction != last.instruction))
      rows.push_back(i);
  }
  return rows;
}

Json json_of(const std::vector<Flame::Category>& categories) {
  Json list = Json::array();
  for (const auto& [name, colour, amount] : categories)
    list.push_back({{"name", name}, {"colour", colour}});
  return list;
}

// Children follow in the order in which they are drawn, and ops are only their rows' numbers.
// `changes` has an entry by node, or none.
Json json_of(const Flame& flame, bool is_sampled, const std::vector<size_t>& changes) {
  constexpr double kLeastSampledShare = 1e-4;  // a tenth of a pixel
  Columns columns;
  size_t count = 0;
  std::vector<std::pair<size_t, Json>> pending = {{0, Json()}};
  while (!pending.empty()) {
    const auto [index, parent] = pending.back();
    pending.pop_back();
    const Flame::Node& node = flame.nodes[index];
    const double share = node.total / flame.total();
    if (is_sampled && share < kLeastSampledShare) continue;
    columns.word("label", node.label);
    columns.number("parent", parent);
    columns.number("category", node.category);
    columns.rounded("share", share);
    if (!changes.empty()) columns.number("change", changes[index]);
    Json ops = Json::array();
    for (const size_t child : node.children) {
      if (const auto row = flame.nodes[child].row) ops.push_back(*row);
    }
    columns.number("ops", std::move(ops));
    for (size_t i = node.children.size(); i-- > 0;) {
      if (!flame.nodes[node.children[i]].row) pending.emplace_back(node.children[i], count);
    }
    ++count;
  }
  return {{"ms", flame.ms_per_unit ? Json(flame.total() * *flame.ms_per_unit) : Json()},
          {"categories", json_of(flame.categories)},
          {"changes", changes.empty() ? Json() : json_of(kinds_of_change())},
          {"nodes", std::move(columns).finish()}};
}

Json memory_of(const size::Memory& memory, const std::vector<size::LivePoint>& live) {
  if (live.empty()) return {};
  Columns points;
  for (const size::LivePoint& point : live) {
    points.rounded("own", static_cast<double>(point.bytes));
    points.rounded("delegate", static_cast<double>(point.delegate_bytes));
  }
  return {{"points", std::move(points).finish()},
          {"arenaBytes", or_null(memory.planned_bytes)},
          {"remarks", memory.remarks}};
}

Json bytes_of(const size::FileAccount& account) {
  Json parts = Json::array();
  for (const auto& [kind, name, bytes] : account.parts)
    parts.push_back({{"name", name}, {"kind", name_of(kind)}, {"bytes", bytes}});
  Json files = Json::array();
  for (const size::FileMap& file : account.files) {
    Json ranges = Json::array();
    for (const size::Range& range : file.ranges) ranges.push_back({range.bytes, range.part});
    files.push_back({{"path", file.path}, {"bytes", file.bytes}, {"ranges", std::move(ranges)}});
  }
  return {{"bytes", account.bytes}, {"parts", parts}, {"files", std::move(files)}};
}

void add_ops(Json& data, const Side& side, const ModelOptions& options) {
  const OpTable& table = *side.ops;
  const Anatomy anatomy = anatomy_of(*side.overview, table, options);
  data["basis"] = name_of(table.basis);
  data["rows"] = rows_of(table, anatomy);
  data["devices"] = json_of(devices_in(table));
  data["switches"] = switches_in(table);
  data["missing"] = anatomy.missing;
  if (anatomy.size) {
    data["memory"] = memory_of(anatomy.size->memory, anatomy.live);
    data["file"] = bytes_of(anatomy.size->file);
  }
  if (!table.has_shares()) return;
  const auto flame = [&](OpLayout layout) {
    return json_of(flame_of({{&table, side.overview->method}}, "", layout), false, {});
  };
  data["flame"] = flame(OpLayout::ByDevice);
  if (std::ranges::any_of(table.rows, [](const OpRow& row) { return !row.module.empty(); }))
    data["moduleFlame"] = flame(OpLayout::ByModule);
}

}  // namespace

Json sides_json(const std::vector<Side>& sides, const ModelOptions& options) {
  std::vector<Flame> sampled;
  for (const Side& side : sides) {
    if (side.profile != nullptr) sampled.push_back(flame_of(side.profile->stacks));
  }
  std::array<std::vector<size_t>, 2> changes;
  if (sampled.size() == 2) changes = changes_between(sampled[0], sampled[1]);
  Json list = Json::array();
  for (size_t i = 0; i < sides.size(); ++i) {
    const Side& side = sides[i];
    Json data = {{"label", side.label}, {"isSampled", side.profile != nullptr}};
    if (side.profile != nullptr) {
      data["basis"] = name_of(Basis::Measured);
      data["rows"] = rows_of(*side.profile);
      data["devices"] = json_of(sampled[i].categories);
      data["flame"] = json_of(sampled[i], true, changes.at(i));
    } else if (side.file != nullptr) {
      data["memory"] = memory_of(*side.memory, side.memory->live);
      data["file"] = bytes_of(*side.file);
    } else {
      add_ops(data, side, options);
    }
    list.push_back(std::move(data));
  }
  return list;
}

}  // namespace modelwhy
